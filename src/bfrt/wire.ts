import { loadSync, type MessageTypeDefinition } from '@grpc/proto-loader';
import { packagePath } from '../common/files.js';
import type { BfRuntimeDefinition } from './generated/bfrt_proto/BfRuntime.js';
import type { TargetDevice__Output } from './generated/bfrt_proto/TargetDevice.js';
import type { ProtoGrpcType } from './generated/bfruntime.js';

const definitions = loadSync('bfruntime.proto', {
  includeDirs: [packagePath('protos')],
  longs: String,
  enums: String,
  defaults: true,
});

export const service = definitions['bfrt_proto.BfRuntime'] as unknown as BfRuntimeDefinition;

type Messages = ProtoGrpcType['bfrt_proto'];
export type MessageName = {
  [Name in keyof Messages]: Messages[Name] extends { serialize: unknown } ? Name : never;
}[keyof Messages];

/** The library's encoder and decoder for one message. */
export function codec<Name extends MessageName>(name: Name): Messages[Name] {
  return definitions[`bfrt_proto.${name}`] as Messages[Name];
}

export const rpcStatus = definitions['google.rpc.Status'] as ProtoGrpcType['google']['rpc']['Status'];

interface Descriptor {
  field: { name: string; number: number }[];
  nestedType: (Descriptor & { name: string })[];
}

/** A field's number in the schema, from a path such as `KeyField.Exact.value`. */
export function fieldNumber(path: `${MessageName}.${string}`): number {
  const [message, ...rest] = path.split('.');
  const name = rest.pop();
  const outer = (definitions[`bfrt_proto.${message}`] as MessageTypeDefinition<object, object>).type as Descriptor;
  const descriptor = outer.nestedType.find((nested) => nested.name === rest[0]) ?? outer;
  const field = descriptor.field.find((candidate) => candidate.name === name);
  if (!field) throw new Error(`the schema has no field ${path}`);
  return field.number;
}

export const ALL_PIPES = 0xffff;
const ALL_DIRECTIONS_OR_PARSERS = 0xff;

export function target(deviceId: number, pipeId = ALL_PIPES): TargetDevice__Output {
  return { deviceId, pipeId, direction: ALL_DIRECTIONS_OR_PARSERS, prsrId: ALL_DIRECTIONS_OR_PARSERS };
}

/** The only program that a switch without one reports. */
export const NO_PROGRAM = '$SHARED';

/** Serialises nothing, for callers that have the bytes already. */
export const asIs = (bytes: Buffer) => bytes;
