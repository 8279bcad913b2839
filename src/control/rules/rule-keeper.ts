import { setTimeout } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import type { BfrtClient } from '../../bfrt/client.js';
import { eachMessage } from '../../bfrt/raw.js';
import { READ_ENTRIES } from '../../bfrt/reads.js';
import { DIGEST_RECORDS } from '../../bfrt/subscription.js';
import type { Update } from '../../bfrt/updates.js';
import { breathe, chunks } from '../../common/breathe.js';
import type { ClassifierTables } from '../../pipeline/classifier-tables.js';
import { ruleEntry } from '../../pipeline/flow-entries.js';
import { NO_CLASS, PATH } from '../../pipeline/names.js';
import { FlowKey } from '../../traffic/flow-key.js';
import { SwitchError } from '../errors.js';
import type { Recorder } from '../reporting/recorder.js';
import { CHORE, RuleBook, STAGE } from './rule-book.js';
import { type FamilyWire, RuleWire, VALUE } from './rule-wire.js';
import { type RuleTerms, RuleWriter } from './rule-writer.js';
import { freeSlotsOf } from './slot-cleaner.js';

/** Twice what the digest buffers of four pipes hold. */
const MAX_BACKLOG = 32_768;
/** A digest so long after its rule went in is no straggler: the rule may be gone. */
const STRAGGLER_MS = 2000;
const CHORES_AT_ONCE = 64;
const FORGOTTEN_AT_ONCE = 256;
const FORGET_DEADLINE_MS = 5000;
const RULES_BETWEEN_BREATHS = 512;

/** Keeps one connection's flow rules: a rule for each verdict, and none for a flow that has gone quiet. */
export class RuleKeeper {
  readonly book = new RuleBook();
  readonly writer: RuleWriter;
  private readonly wire: RuleWire;
  private readonly key = new FlowKey();
  private isLoaded = false;

  constructor(
    private readonly client: BfrtClient,
    private readonly classifier: ClassifierTables,
    private readonly recorder: Recorder,
    onFailure: (error: unknown) => void,
  ) {
    this.wire = new RuleWire(classifier, client.deviceId);
    this.writer = new RuleWriter(client, this.book, this.wire, classifier.envelope.rules, recorder, onFailure);
  }

  setTerms(terms: RuleTerms): void {
    const { book, writer } = this;
    const before = writer.terms;
    if (JSON.stringify(before) === JSON.stringify(terms)) return;
    writer.terms = terms;
    const changed = terms.ttlMs.map((ttlMs, classId) => before.ttlMs[classId] > 0 && before.ttlMs[classId] !== ttlMs);
    if (!changed.includes(true)) return;
    for (const rule of book.installedRules()) if (changed[book.classIds[rule]]) book.assign(rule, CHORE.renewTtl);
  }

  /** Learns the rules that the switch has. Digests are ignored until then; they repeat. */
  async load(): Promise<void> {
    for (const wire of this.wire.all) {
      const response = await this.client.readEncoded(this.classifier.rules(wire.family));
      const bounds: number[] = [];
      eachMessage(response, READ_ENTRIES, (start, end) => bounds.push(start, end));
      for (let at = 0; at < bounds.length; at += 2) {
        if (wire.rule.inEntry(response, bounds[at], bounds[at + 1])) this.adopt(wire, response);
        if (at % (2 * RULES_BETWEEN_BREATHS) === 0) await breathe();
      }
    }
    this.isLoaded = true;
    this.writer.flush();
  }

  onDigests(message: Buffer, digestId: number, pipe: number): void {
    const wire = this.wire.all.find((candidate) => candidate.digestId === digestId);
    if (!wire || !this.isLoaded) return;
    const nowMs = performance.now();
    let count = 0;
    eachMessage(message, DIGEST_RECORDS, (start, end) => {
      if (!wire.digest.inData(message, start, end)) throw new Error('a digest lacks a field');
      this.takeDigest(wire, message, pipe, nowMs);
      count++;
    });
    this.writer.flush();
    this.recorder.received(count);
  }

  onIdle(message: Buffer, tableId: number, start: number, end: number): void {
    const wire = this.wire.all.find((candidate) => candidate.tableId === tableId);
    if (!wire?.ruleKey.inEntry(message, start, end)) return;
    const key = wire.readKey(message, wire.ruleKey, this.key);
    const rule = this.book.find(key) ?? this.book.add(key, NO_CLASS, STAGE.installed, 0);
    if (this.book.stages[rule] !== STAGE.installed) return;
    this.writer.delete(rule, 'idle');
    if (this.isLoaded) this.writer.flush();
  }

  /** Deletes flows' rules so that they are classified afresh. */
  async forget(flows: FlowKey[]): Promise<void> {
    for (const some of chunks(flows, FORGOTTEN_AT_ONCE)) {
      // First, or the slot would bring the old verdict back.
      await freeSlotsOf(this.client, this.classifier, some);
      const rules = some
        .flatMap((flow) => this.book.find(flow) ?? [])
        .filter((rule) => this.book.stages[rule] === STAGE.installed);
      const deleted = rules.map((rule) => new Promise<void>((done) => this.writer.delete(rule, 'deleted', done)));
      this.writer.flush();
      const inTime = await Promise.race([Promise.all(deleted), setTimeout(FORGET_DEADLINE_MS, false, { ref: false })]);
      if (!inTime) throw new SwitchError('the switch has not deleted all of the rules');
    }
  }

  /** Does some of the work that can wait. Returns whether there was any. */
  async doChores(): Promise<boolean> {
    const { book, classifier, client } = this;
    const keyOf = (rule: number) => book.index.keyOf(rule, new FlowKey());
    const renewals = book.takeChores(CHORE.renewTtl, CHORES_AT_ONCE).map((rule): Update => {
      const key = keyOf(rule);
      const entry = ruleEntry(key, book.classIds[rule], this.writer.terms.ttlMs[book.classIds[rule]]);
      return { type: 'MODIFY', table: classifier.rules(key.family), entry, resetTtl: true };
    });
    await client.write(renewals, status.NOT_FOUND);
    const doubtful = book.takeChores(CHORE.checkSlot, CHORES_AT_ONCE).map(keyOf);
    if (doubtful.length > 0) this.recorder.freed(await freeSlotsOf(client, classifier, doubtful));
    return renewals.length + doubtful.length > 0;
  }

  private adopt(wire: FamilyWire, response: Buffer): void {
    const { book, writer } = this;
    const key = wire.readKey(response, wire.rule, this.key);
    if (book.find(key) !== undefined) return;
    const classId = response[wire.rule.offsets[VALUE.classId]];
    const leftMs = response.readUInt32BE(wire.rule.offsets[VALUE.ttl]);
    const ttlMs = writer.terms.ttlMs[classId];
    const rule = book.add(key, classId, STAGE.installed, performance.now());
    // No time left: its notice came while nobody listened, and will not come again.
    if (leftMs === 0 || !ttlMs) return writer.delete(rule, 'idle');
    if (leftMs > ttlMs) book.assign(rule, CHORE.renewTtl);
    // The last connection may have ended between the rule and the freeing of its slot.
    book.assign(rule, CHORE.checkSlot);
  }

  private takeDigest(wire: FamilyWire, message: Buffer, pipe: number, nowMs: number): void {
    const { book, writer } = this;
    const { offsets } = wire.digest;
    const key = wire.readKey(message, wire.digest, this.key);
    const classId = message[offsets[VALUE.classId]];
    const path = message[offsets[VALUE.path]];
    if (path !== PATH.flow) return this.recorder.trace(key, classId, path);
    if (!writer.terms.ttlMs[classId]) return;

    const known = book.find(key);
    if (known !== undefined) {
      if (book.stages[known] !== STAGE.installed) return;
      if (pipe !== book.pipes[known]) book.assign(known, CHORE.checkSlot);
      if (nowMs - book.sinceMs[known] < STRAGGLER_MS) return;
    }
    if (writer.backlog >= MAX_BACKLOG) return this.recorder.dropped('queue_full');
    if (known !== undefined) book.move(known, STAGE.queued);
    const rule = known ?? book.add(key, classId, STAGE.queued, nowMs);
    book.sinceMs[rule] = nowMs;
    book.pipes[rule] = pipe;
    book.slots[rule] = message.readUIntBE(offsets[VALUE.slot], wire.slotBytes);
    writer.insert(rule);
  }
}
