import { InputError } from '../common/errors.js';

export class NotFoundError extends InputError {}

/** The request is well formed, but does not fit what is there. */
export class ConflictError extends InputError {
  constructor(
    summary: string,
    readonly problems: string[] = [],
  ) {
    super(problems.length > 0 ? `${summary}: ${problems.join('; ')}` : summary);
  }
}

/** The switch cannot be reached, or failed to do as it was told. */
export class SwitchError extends Error {}
