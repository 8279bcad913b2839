import { createHash } from 'node:crypto';
import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { blamePath, InputError } from '../common/errors.js';
import { MEBIBYTE, readBytes } from '../common/files.js';
import { Schema } from './schema.js';

const MAX_FILE_BYTES = 256 * MEBIBYTE;
/** The SDE's build names it one way, and the compiler by itself the other. */
const INFO_FILES = ['bf-rt.json', 'bfrt.json'];

/** A compiled P4 program. */
export interface Program {
  name: string;
  /** Its bf-rt.json. */
  info: Buffer;
  pipelines: { profileName: string; context: Buffer; binary: Buffer }[];
}

/** Reads the compiler's output: bf-rt.json, and a folder such as `pipe` with context.json and the binary. */
export async function readProgram(folder: string): Promise<Program> {
  let files: string[];
  try {
    const children = await readdir(folder, { withFileTypes: true });
    const nested = children.filter((child) => child.isDirectory());
    const inner = await Promise.all(
      nested.map(async ({ name }) => (await readdir(join(folder, name))).map((file) => join(name, file))),
    );
    files = [...children.map(({ name }) => name), ...inner.flat()];
  } catch (error) {
    throw blamePath(folder, error);
  }
  const infoFile = INFO_FILES.find((file) => files.includes(file));
  const binaries = files.filter((file) => /\/tofino2?\.bin$/.test(file));
  if (!infoFile || binaries.length !== 1) {
    throw new InputError(
      `${folder}: expected the compiler's output: bf-rt.json, and one folder with context.json and tofino.bin`,
    );
  }
  const profileName = dirname(binaries[0]);
  const read = (file: string) => readBytes(join(folder, file), MAX_FILE_BYTES);
  const [info, context, binary] = await Promise.all(
    [infoFile, join(profileName, 'context.json'), binaries[0]].map(read),
  );
  Schema.parse(info, join(folder, infoFile));
  const conf = files.find((file) => /^[^/]+\.conf$/.test(file));
  const name = (conf ?? basename(resolve(folder))).replace(/\.(conf|tofino2?)$/, '');
  return { name, info, pipelines: [{ profileName, context, binary }] };
}

/** The same for two programs exactly if they are the same build. */
export function programDigest({ name, info, pipelines }: Program): string {
  const hash = createHash('sha256').update(name).update(info);
  for (const { binary } of pipelines) hash.update(binary);
  return hash.digest('hex').slice(0, 16);
}
