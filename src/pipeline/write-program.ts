import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../common/errors.js';
import { MEBIBYTE, readBytes, writeOutput } from '../common/files.js';

/** What the last run wrote, in the format of sha256sum. It tells our files from a user's. */
const CHECKSUMS = '.jewel.sha256';

const checksumLine = (path: string, content: string | Buffer) =>
  `${createHash('sha256').update(content).digest('hex')}  ${path}`;

async function readIfPresent(path: string): Promise<Buffer | undefined> {
  return existsSync(path) ? readBytes(path, 16 * MEBIBYTE) : undefined;
}

/** Writes the files into a folder. Unless forced, it writes none if that would lose anything that a user wrote. */
export async function writeProgram(folder: string, files: Map<string, string>, force = false): Promise<void> {
  const checksums = [...files].map(([path, content]) => checksumLine(path, content));
  const earlier = await readIfPresent(join(folder, CHECKSUMS));
  const ours = new Set([...checksums, ...(earlier?.toString().split(/\r?\n/) ?? [])]);
  const edited: string[] = [];
  for (const path of files.keys()) {
    const present = await readIfPresent(join(folder, path));
    if (present && !ours.has(checksumLine(path, present))) edited.push(path);
  }
  if (edited.length > 0 && !force) {
    throw new InputError(
      `${folder}: would overwrite ${edited.join(', ')}, which jewel p4 did not write or which changed since; ` +
        'choose another folder, or add --force',
    );
  }
  for (const [path, content] of files) await writeOutput(join(folder, path), content);
  await writeOutput(join(folder, CHECKSUMS), `${checksums.join('\n')}\n`);
}
