import { status } from '@grpc/grpc-js';
import type { BfrtClient } from '../../bfrt/client.js';
import type { Envelope } from '../../pipeline/profile.js';
import { type Family, FlowKey } from '../../traffic/flow-key.js';
import { CHORE, type RuleBook, STAGE } from './rule-book.js';
import type { RuleWire } from './rule-wire.js';
import type { Recorder } from '../reporting/recorder.js';

/**
 * Inserts and deletes in one write. The list of failures must fit a trailer of 64 KiB, or the connection ends.
 * In a wary write, all of them can fail; in a bold one, about a hundred.
 */
const RULES_PER_WRITE = { wary: 256, bold: 768 };
/**
 * Writes are bold only while failures are unlikely. A hash table starts to refuse inserts as it nears its size;
 * one that has reached it gets no fuller, as each insert follows a delete.
 */
const BOLD_WHEN = { cleanWrites: 16, tableUseBelow: 0.8 };
const RETRY_MS = 250;
/** How long slots wait for more rules to travel with. That halves the writes at a steady rate. */
const FREES_WAIT_MS = 2;

export type Removal = 'idle' | 'evicted' | 'deleted';

/** What the policy and the timeouts mean for rules, by class id. */
export interface RuleTerms {
  /** 0 for an id that no class has. */
  ttlMs: number[];
  /** Never evicted. */
  isProtected: boolean[];
  slotTimeoutMs: number;
}

interface Delete {
  rule: number;
  reason: Removal;
  done?: () => void;
}

/** One write's updates, in their order. */
interface Batch {
  deletes: Delete[];
  inserts: number[];
  /** Last, since the list of failures ends at the last failure, and these hardly ever fail. */
  frees: number[];
  terms: RuleTerms;
}

/** Sends queued inserts and deletes, one write at a time. A flow's slot is freed by the write after its insert. */
export class RuleWriter {
  terms: RuleTerms = { ttlMs: [], isProtected: [], slotTimeoutMs: 0 };
  private readonly inserts: number[] = [];
  private readonly deletes: Delete[] = [];
  private readonly frees: number[] = [];
  /** A hash table can fill before it reaches its size. */
  private readonly capacity = { 4: 0, 6: 0 };
  private isWriting = false;
  private cleanWrites = 0;
  private readonly freesDue = setTimeout(() => this.flush(), FREES_WAIT_MS).unref();
  private readonly key = new FlowKey();

  constructor(
    private readonly client: BfrtClient,
    private readonly book: RuleBook,
    private readonly wire: RuleWire,
    private readonly sizes: Envelope['rules'],
    private readonly recorder: Recorder,
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.trustSizes();
  }

  get backlog(): number {
    return this.inserts.length;
  }

  /** Forgets that a table filled early. */
  trustSizes(): void {
    this.capacity[4] = this.sizes.ipv4;
    this.capacity[6] = this.sizes.ipv6;
  }

  insert(rule: number): void {
    this.inserts.push(rule);
  }

  delete(rule: number, reason: Removal, done?: () => void): void {
    this.book.move(rule, STAGE.leaving);
    this.deletes.push({ rule, reason, done });
  }

  /** Call it after queueing. */
  flush(): void {
    if (this.isWriting || this.inserts.length + this.deletes.length + this.frees.length === 0) return;
    this.isWriting = true;
    this.writeAll().catch(this.onFailure);
  }

  private async writeAll(): Promise<void> {
    do await this.writeBatch();
    while (this.inserts.length + this.deletes.length > 0);
    this.isWriting = false;
    if (this.frees.length > 0) this.freesDue.refresh();
  }

  private takeBatch(): Batch {
    const isSteady = (family: Family) => {
      const [held, size] = [this.book.held[family], this.sizes[`ipv${family}`]];
      return held < BOLD_WHEN.tableUseBelow * size || held === size;
    };
    const isBold = this.cleanWrites >= BOLD_WHEN.cleanWrites && isSteady(4) && isSteady(6);
    const limit = isBold ? RULES_PER_WRITE.bold : RULES_PER_WRITE.wary;
    // Half at most, so that a table ageing out does not hold up new flows.
    const deletes = this.deletes.splice(0, this.inserts.length > 0 ? limit / 2 : limit);
    return { deletes, inserts: this.admit(deletes, limit), frees: this.frees.splice(0), terms: this.terms };
  }

  private encode({ deletes, inserts, frees, terms }: Batch): Buffer {
    const { book, wire, key } = this;
    for (const { rule } of deletes) wire.delete(book.index.keyOf(rule, key));
    for (const rule of inserts)
      wire.insert(book.index.keyOf(rule, key), book.classIds[rule], terms.ttlMs[book.classIds[rule]]);
    for (const rule of frees) wire.free(book.slots[rule], book.pipes[rule]);
    return wire.take();
  }

  private async writeBatch(): Promise<void> {
    let batch!: Batch;
    const failures = await this.client.writeUrgent(() => this.encode((batch = this.takeBatch())));
    const { deletes, inserts, frees, terms } = batch;
    const codes = new Uint8Array(deletes.length + inserts.length + frees.length);
    if (codes.length === 0) return;
    for (const { index, code } of failures) codes[index] = code;
    this.cleanWrites = failures.length > 0 ? 0 : this.cleanWrites + 1;
    if (failures.length > 0) this.recorder.refused(failures);
    this.settleFrees(frees, codes.subarray(deletes.length + inserts.length));
    this.settleDeletes(deletes, codes);
    this.settleInserts(inserts, codes.subarray(deletes.length));
    if (terms !== this.terms) for (const rule of inserts) this.book.assign(rule, CHORE.renewTtl);
  }

  /** Takes the inserts for which there is room, adding evictions to `deletes` where that makes room. */
  private admit(deletes: Delete[], limit: number): number[] {
    const { book, terms } = this;
    const room = { 4: this.capacity[4] - book.held[4], 6: this.capacity[6] - book.held[6] };
    for (const { rule } of deletes) room[book.families[rule] as Family]++;
    const evictable: Partial<Record<Family, number>> = {};
    const admitted: number[] = [];
    let taken = 0;
    for (; taken < this.inserts.length && admitted.length + deletes.length < limit; taken++) {
      const rule = this.inserts[taken];
      const family = book.families[rule] as Family;
      if (room[family] > 0) {
        room[family]--;
      } else if ((evictable[family] ??= book.countEvictable(family, terms.isProtected)) > 0) {
        evictable[family]--;
        const evicted = book.nextToEvict(family, terms.isProtected);
        book.move(evicted, STAGE.leaving);
        deletes.push({ rule: evicted, reason: 'evicted' });
      } else {
        book.remove(rule);
        this.recorder.dropped('table_full');
        continue;
      }
      admitted.push(rule);
    }
    this.inserts.splice(0, taken);
    return admitted;
  }

  private settleFrees(frees: number[], codes: Uint8Array): void {
    const failed = frees.filter((_, index) => codes[index]);
    for (const rule of failed) this.book.assign(rule, CHORE.checkSlot);
    this.recorder.freed(frees.length - failed.length);
  }

  private settleDeletes(deletes: Delete[], codes: Uint8Array): void {
    const failed: Delete[] = [];
    for (const [index, request] of deletes.entries()) {
      if (codes[index] && codes[index] !== (status.NOT_FOUND as number)) {
        failed.push(request);
        continue;
      }
      this.book.remove(request.rule);
      this.recorder.removed(request.reason);
      request.done?.();
    }
    if (failed.length === 0) return;
    setTimeout(() => (this.deletes.push(...failed), this.flush()), RETRY_MS).unref();
  }

  private settleInserts(inserts: number[], codes: Uint8Array): void {
    const { book, recorder } = this;
    const nowMs = performance.now();
    if (inserts.length > 0) recorder.acknowledged(nowMs - book.sinceMs[inserts[0]]);
    for (let index = 0; index < inserts.length; index++) {
      const rule = inserts[index];
      const code: status = codes[index];
      if (code !== status.OK && code !== status.ALREADY_EXISTS) {
        const family = book.families[rule] as Family;
        if (code === status.RESOURCE_EXHAUSTED) this.capacity[family] = Math.max(1, book.held[family]);
        book.remove(rule);
        recorder.dropped(code === status.RESOURCE_EXHAUSTED ? 'table_full' : 'write_failed');
        continue;
      }
      book.move(rule, STAGE.installed);
      // After the slot's timeout, or for a rule that was there already, the slot may have a new owner.
      if (code === status.OK && nowMs - book.sinceMs[rule] < this.terms.slotTimeoutMs / 2) this.frees.push(rule);
      else book.assign(rule, CHORE.checkSlot);
      book.sinceMs[rule] = nowMs;
      if (code === status.OK) recorder.verdict(book, rule);
    }
  }
}
