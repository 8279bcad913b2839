/** The user's input is wrong. The message names the file or field, and what was expected. */
export class InputError extends Error {
  override name = 'InputError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): unknown {
  return (error as { code?: unknown } | undefined)?.code;
}

const PATH_PROBLEMS = new Map<unknown, string>([
  ['ENOENT', 'no such file or folder'],
  ['ENOTDIR', 'no such file or folder'],
  ['EISDIR', 'expected a file, found a folder'],
  ['EEXIST', 'expected a folder, found a file'],
  ['EACCES', 'permission denied'],
  ['ENAMETOOLONG', 'the name is too long'],
]);

/** Turns the system's complaint about a path that the user gave into an InputError; other errors stay as they are. */
export function blamePath(path: string, error: unknown): unknown {
  const problem = PATH_PROBLEMS.get(codeOf(error));
  return problem ? new InputError(`${path}: ${problem}`) : error;
}
