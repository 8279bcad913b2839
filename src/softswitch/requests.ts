// Carries out the updates of a Write and the entities of a Read.
import { status } from '@grpc/grpc-js';
import { decodeEntry, encodeEntry, type Entry } from '../bfrt/entries.js';
import { BfrtError, type Failure } from '../bfrt/errors.js';
import type { Entity__Output } from '../bfrt/generated/bfrt_proto/Entity.js';
import type { ReadRequest__Output } from '../bfrt/generated/bfrt_proto/ReadRequest.js';
import type { TableAttribute__Output } from '../bfrt/generated/bfrt_proto/TableAttribute.js';
import type { TableEntry__Output } from '../bfrt/generated/bfrt_proto/TableEntry.js';
import type { TargetDevice__Output } from '../bfrt/generated/bfrt_proto/TargetDevice.js';
import type { Update__Output } from '../bfrt/generated/bfrt_proto/Update.js';
import type { WriteRequest__Output } from '../bfrt/generated/bfrt_proto/WriteRequest.js';
import { EntryEncoder } from '../bfrt/templates.js';
import { ALL_PIPES, codec } from '../bfrt/wire.js';
import type { ReadCall, WriteCall } from './calls.js';
import { CellTable } from './cell-table.js';
import { checkData, checkKey } from './checks.js';
import type { Clients } from './clients.js';
import { MatchTable } from './match-table.js';
import type { Notifier } from './notifier.js';
import { invalid, type SoftTable, type Undo, unsupported } from './table.js';

export interface RequestContext {
  table(id: number): SoftTable;
  clients: Clients;
  notifier: Notifier;
}

const NOTHING_TO_UNDO: Undo = () => {};

function pipeOf(target: TargetDevice__Output | null): number | undefined {
  // Left out, it is the protobuf default: pipe 0.
  const { deviceId = 0, pipeId = 0 } = target ?? {};
  if (deviceId !== 0) throw invalid(`no device ${deviceId}`);
  return pipeId === ALL_PIPES ? undefined : pipeId;
}

function asFailure(error: unknown, index: number): Failure {
  if (!(error instanceof BfrtError)) throw error;
  return { index, code: error.code, message: error.details };
}

function writeEntry(
  context: RequestContext,
  request: WriteRequest__Output,
  type: Update__Output['type'],
  message: TableEntry__Output,
): Undo {
  const table = context.table(message.tableId);
  if (type === 'UNSPECIFIED') throw invalid('the update has no type');
  if (type === 'MODIFY_INC' || type === 'RESET') throw unsupported(type);
  if (type === 'DELETE' && !message.key && !message.isDefaultEntry) {
    if (table.spec.type === 'Counter' && request.atomicity === 'ROLLBACK_ON_ERROR')
      throw unsupported('clearing a counter in a transaction');
    return table.clear();
  }
  checkKey(table.spec, message);
  if (type !== 'DELETE') checkData(table.spec, message);
  const pipe = pipeOf(message.entryTgt ?? request.target);
  return table.write({ type, entry: decodeEntry(table.spec, message), pipe, resetTtl: message.tableFlags?.resetTtl });
}

function writeAttribute(
  context: RequestContext,
  clientId: number,
  { tableId, idleTable }: TableAttribute__Output,
): void {
  const table = context.table(tableId);
  if (!idleTable || !(table instanceof MatchTable)) throw unsupported('this attribute');
  const notifies = idleTable.idleTableMode === 'IDLE_TABLE_NOTIFY_MODE';
  if (notifies && !context.clients.get(clientId)?.wantsIdle)
    throw invalid('the client did not subscribe to idle notifications');
  table.setIdleMode(notifies ? idleTable.ttlQueryInterval : undefined);
  context.notifier.watchIdle(table, clientId, idleTable.enable);
}

function applyUpdate(context: RequestContext, request: WriteRequest__Output, { type, entity }: Update__Output): Undo {
  if (entity?.tableEntry) return writeEntry(context, request, type, entity.tableEntry);
  if (entity?.tableAttribute) {
    writeAttribute(context, request.clientId, entity.tableAttribute);
  } else if (entity?.tableOperation) {
    const { tableId, tableOperationsType: operation } = entity.tableOperation;
    const table = context.table(tableId);
    if (!table.spec.operations.includes(operation)) throw unsupported(`${operation} on ${table.spec.name}`);
    if (table instanceof CellTable) table.sync();
  } else {
    throw unsupported('this kind of update');
  }
  return NOTHING_TO_UNDO;
}

export function applyWrite(
  context: RequestContext,
  { header: request, items }: WriteCall,
  forgivesAbsent: boolean,
): Failure[] {
  if (request.atomicity === 'DATAPLANE_ATOMIC') throw unsupported('DATAPLANE_ATOMIC');
  const failures: Failure[] = [];
  const undos: Undo[] = [];
  for (let index = 0; index < items.length; index++) {
    const update = items.at(index);
    try {
      const undo = applyUpdate(context, request, update);
      if (request.atomicity === 'ROLLBACK_ON_ERROR') undos.push(undo);
    } catch (error) {
      const failure = asFailure(error, index);
      if (forgivesAbsent && update.type === 'DELETE' && failure.code === status.NOT_FOUND) continue;
      failures.push(failure);
      if (request.atomicity !== 'ROLLBACK_ON_ERROR') continue;
      undos.reverse().forEach((undo) => undo());
      break;
    }
  }
  return failures;
}

const responses = new EntryEncoder(codec('ReadResponse'));
/** Stored entries never change, so each is encoded once however often it is read. */
const encodings = new WeakMap<Entry, Buffer>();

function readEntity(
  context: RequestContext,
  request: ReadRequest__Output,
  { tableEntry, tableUsage }: Entity__Output,
): Buffer[] {
  const { serialize } = codec('ReadResponse');
  if (tableUsage) {
    const usage = context
      .table(tableUsage.tableId)
      .read({})
      .filter(({ key }) => key).length;
    return [serialize({ entities: [{ tableUsage: { ...tableUsage, usage } }] })];
  }
  if (!tableEntry) throw unsupported('reading this kind of entity');
  const table = context.table(tableEntry.tableId);
  checkKey(table.spec, tableEntry);
  const entries = table.read({
    entry: tableEntry.key || tableEntry.isDefaultEntry ? decodeEntry(table.spec, tableEntry) : undefined,
    pipe: pipeOf(tableEntry.entryTgt ?? request.target),
    fromHardware: tableEntry.tableFlags?.fromHw || tableEntry.tableReadFlag?.fromHw,
  });
  const encode = (entry: Entry) =>
    responses.encode(table.spec, entry, '', () => ({ entities: [{ tableEntry: encodeEntry(table.spec, entry) }] }));
  if (!(table instanceof MatchTable) || table.sweepIntervalMs) return entries.map(encode);
  return entries.map((entry) => encodings.get(entry) ?? encodings.set(entry, encode(entry)).get(entry)!);
}

/** The parts of one ReadResponse. Entities that failed are left out. */
export function applyRead(
  context: RequestContext,
  { header: request, items }: ReadCall,
): { parts: Buffer[]; failures: Failure[] } {
  const failures: Failure[] = [];
  const parts = Array.from({ length: items.length }, (_, index) => {
    try {
      return readEntity(context, request, items.at(index));
    } catch (error) {
      failures.push(asFailure(error, index));
      return [];
    }
  }).flat();
  return { parts, failures };
}
