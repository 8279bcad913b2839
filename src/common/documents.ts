import type { z } from 'zod';
import { InputError, messageOf } from './errors.js';
import { MEBIBYTE, readText } from './files.js';

const MAX_PROBLEMS_SHOWN = 5;
const MAX_YAML_BYTES = 4 * MEBIBYTE;
export const MAX_NESTING = 32;

/** Checks a value against its schema. The error names the source, each field at fault, and what was expected. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown, source: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.slice(0, MAX_PROBLEMS_SHOWN).map((issue) => {
    const field = issue.path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('');
    const { message } = issue.code === 'invalid_key' ? issue.issues[0] : issue;
    return [source, field.replace(/^\./, ''), message.replace('Invalid input: ', '')].filter(Boolean).join(': ');
  });
  throw new InputError(problems.join('\n'));
}

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => nestsDeeper(child, levels - 1));
}

export function parseJson(text: string, source: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new InputError(`${source}: expected JSON: ${messageOf(error)}`);
  }
  if (nestsDeeper(value, MAX_NESTING)) throw new InputError(`${source}: nested more than ${MAX_NESTING} levels deep`);
  return value;
}

export async function readYaml(path: string): Promise<unknown> {
  const text = await readText(path, MAX_YAML_BYTES);
  const { parse } = await import('yaml');
  let document: unknown;
  try {
    // YAML counts a lone carriage return as a line break; the library does not.
    document = parse(text.replace(/\r\n?/g, '\n'), { logLevel: 'error', merge: true });
  } catch (error) {
    // The first line has the position; the excerpt after it could show a token.
    throw new InputError(`${path}: expected YAML: ${messageOf(error).split('\n')[0].replace(/:$/, '')}`);
  }
  if (document === null) throw new InputError(`${path}: expected YAML, but the file is empty`);
  return document;
}
