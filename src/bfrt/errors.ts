import { Metadata, type ServiceError, status, type StatusObject } from '@grpc/grpc-js';
import { codec, rpcStatus } from './wire.js';

const DETAILS_TRAILER = 'grpc-status-details-bin';
const ERROR_TYPE_URL = 'type.googleapis.com/bfrt_proto.Error';

/** A refusal with a gRPC status code, of a whole call or of one update. */
export class BfrtError extends Error {
  override name = 'BfrtError';

  constructor(
    readonly code: status,
    readonly details: string,
  ) {
    // grpc-js wraps the cause of a failed connection in notes that help nobody.
    super(
      `${status[code]}: ${details.replace(/^No connection established\. Last error: (Error: )?|\.? Resolution note:.*/g, '')}`,
    );
  }
}

/** The call went through, but the server refused part of it. Nothing more of that call will happen. */
export class RefusedError extends BfrtError {}

/** One failed update of a write, or entity of a read. */
export interface Failure {
  index: number;
  code: status;
  message: string;
}

/** The failures that a call's trailer lists. Throws if it was the call as a whole that failed. */
export function decodeFailures(error: ServiceError): Failure[] {
  const [trailer] = error.code === status.UNKNOWN ? error.metadata.get(DETAILS_TRAILER) : [];
  const details = trailer ? rpcStatus.deserialize(trailer as Buffer).details : [];
  const failures = details.flatMap(({ value }, index) => {
    const { canonicalCode, message } = codec('Error').deserialize(Buffer.from(value));
    return canonicalCode ? [{ index, code: canonicalCode, message }] : [];
  });
  if (failures.length === 0) throw new BfrtError(error.code, error.details);
  return failures;
}

/** One item for each of the first `count` updates; a success is an empty one. */
export function failureList(failures: Failure[], count: number): { canonicalCode?: number; message?: string }[] {
  const items = Array.from({ length: count }, () => ({}));
  for (const { index, code, message } of failures) items[index] = { canonicalCode: code, message };
  return items;
}

/** The status with which a server reports failures. Its list stops at the last one. */
export function encodeFailures(failures: Failure[], details: string): StatusObject {
  const items = failureList(failures, failures[failures.length - 1].index + 1);
  const packed = items.map((item) => ({ typeUrl: ERROR_TYPE_URL, value: codec('Error').serialize(item) }));
  const metadata = new Metadata();
  metadata.set(
    DETAILS_TRAILER,
    Buffer.from(rpcStatus.serialize({ code: status.UNKNOWN, message: details, details: packed })),
  );
  return { code: status.UNKNOWN, details, metadata };
}
