import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';

export const ROOT = resolve(import.meta.dirname, '../..');
export const JEWEL = join(ROOT, 'bin/jewel.js');

/** Runs the built executable to its end. */
export function jewel(args, options = {}) {
  return new Promise((done) => {
    execFile(process.execPath, [JEWEL, ...args], { maxBuffer: 2 ** 28, ...options }, (error, stdout, stderr) =>
      done({ status: error ? error.code : 0, stdout, stderr }),
    );
  });
}

/** A folder that goes away with the running test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'jewel-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
