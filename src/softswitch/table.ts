import { status } from '@grpc/grpc-js';
import type { Entry } from '../bfrt/entries.js';
import { BfrtError } from '../bfrt/errors.js';
import type { Table } from '../bfrt/schema.js';

export const PIPES = 4;
export const pipeOfPort = (port: number) => port >> 7;

export interface Write {
  type: 'INSERT' | 'MODIFY' | 'DELETE' | 'INSERT_OR_MODIFY';
  entry: Entry;
  /** Undefined for all pipes. */
  pipe?: number;
  resetTtl?: boolean;
}

export interface Read {
  /** Undefined for the whole table. */
  entry?: Entry;
  pipe?: number;
  fromHardware?: boolean;
}

/** Takes a write back, for ROLLBACK_ON_ERROR. */
export type Undo = () => void;

/** One table as the driver presents it. Each method refuses with a BfrtError. */
export interface SoftTable {
  readonly spec: Table;
  write(write: Write): Undo;
  clear(): Undo;
  read(read: Read): Entry[];
}

export const invalid = (problem: string) => new BfrtError(status.INVALID_ARGUMENT, problem);
export const notFound = (problem: string) => new BfrtError(status.NOT_FOUND, problem);
export const unsupported = (what: string) => new BfrtError(status.UNIMPLEMENTED, `${what} is not supported`);
