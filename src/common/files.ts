import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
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

/**
 * Replaces a file in one step, and returns once that is on the disk. A failure or a crash leaves the old file.
 * The libraries for this catch signals and raise them again, which would cut a clean shutdown short.
 */
export async function replaceFile(path: string, content: string | Buffer, mode?: number): Promise<void> {
  const folder = dirname(path);
  const draft = join(folder, `.${randomUUID()}.tmp`);
  await mkdir(folder, { recursive: true });
  try {
    await writeFile(draft, content, { mode, flush: true });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}

/** Writes a file that the user named. A device or pipe is written to, never replaced. */
export async function writeOutput(path: string, content: string | Buffer): Promise<void> {
  try {
    const existing = await stat(path).catch(() => undefined);
    await (existing && !existing.isFile()
      ? writeFile(path, content)
      : replaceFile(existing ? await realpath(path) : path, content, existing?.mode));
  } catch (error) {
    throw blamePath(path, error);
  }
}
