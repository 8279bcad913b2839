import { createReadStream } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { writeFile } from 'atomically';
import { blamePath, InputError } from './errors.js';

export const MEBIBYTE = 2 ** 20;

/** The path of a file that ships with Jewel. */
export function packagePath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}

export async function readBytes(path: string, limitBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  try {
    for await (const chunk of createReadStream(path, { end: limitBytes })) chunks.push(chunk as Buffer);
  } catch (error) {
    throw blamePath(path, error);
  }
  const bytes = Buffer.concat(chunks);
  if (bytes.length > limitBytes) throw new InputError(`${path}: larger than the limit of ${limitBytes / MEBIBYTE} MiB`);
  return bytes;
}

export function decodeText(bytes: Uint8Array, source: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InputError(`${source}: expected UTF-8 text; save it with that encoding`);
  }
}

export async function readText(path: string, limitBytes: number): Promise<string> {
  return decodeText(await readBytes(path, limitBytes), path);
}

/** Replaces a file in one step, so that an interruption leaves the old one. */
export async function writeOutput(path: string, content: string | Buffer): Promise<void> {
  try {
    await writeFile(path, content, { timeout: 0 });
  } catch (error) {
    throw blamePath(path, error);
  }
}
