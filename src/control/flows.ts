// Finding classified flows among a switch's rules.
import { breathe } from '../common/breathe.js';
import { FlowPattern } from '../pipeline/flow-entries.js';
import { type Flow, FlowKey } from '../traffic/flow-key.js';
import type { ManagedSwitch } from './managed-switch.js';
import type { RuleBook } from './rules/rule-book.js';
import { type FlowMatch, matchKey } from './settings/targets.js';

const RULES_BETWEEN_BREATHS = 1024;

export interface FlowFilter extends FlowMatch {
  class?: string;
}

/** The rules that a filter selects. `key` holds each one's 5-tuple in turn. */
async function eachSelected(
  book: RuleBook,
  labels: string[],
  filter: FlowFilter,
  visit: (rule: number, key: FlowKey) => void,
) {
  const patterns = ([4, 6] as const).flatMap((family) => {
    const key = matchKey(filter, family);
    return key ? [new FlowPattern({ key }, family)] : [];
  });
  const label = filter.class?.normalize();
  const key = new FlowKey();
  let seen = 0;
  for (const rule of book.installedRules()) {
    book.index.keyOf(rule, key);
    if (
      (label === undefined || labels[book.classIds[rule]] === label) &&
      patterns.some((pattern) => pattern.matches(key))
    )
      visit(rule, key);
    if (++seen % RULES_BETWEEN_BREATHS === 0) await breathe();
  }
}

/** `total` counts all pages. `next` is the cursor of the following page, if there is one. */
export async function listFlows(target: ManagedSwitch, filter: FlowFilter, cursor: number, limit: number) {
  const { book } = target.connected().session.rules;
  const { labels } = target.record.recorder;
  const page = { flows: [] as (Flow & { class: string })[], total: 0, next: undefined as number | undefined };
  await eachSelected(book, labels, filter, (rule, key) => {
    page.total++;
    if (rule < cursor) return;
    if (page.flows.length < limit) page.flows.push({ ...key.toFlow(), class: labels[book.classIds[rule]] });
    else page.next ??= rule;
  });
  return page;
}

/** Each flow's next packets are classified afresh. Returns how many there were. */
export function deleteFlows(target: ManagedSwitch, filter: FlowFilter, by: string): Promise<number> {
  return target.withSwitch(async ({ session: { rules } }) => {
    const flows: FlowKey[] = [];
    await eachSelected(rules.book, target.record.recorder.labels, filter, (rule) =>
      flows.push(rules.book.index.keyOf(rule, new FlowKey())),
    );
    await rules.forget(flows);
    target.record.announce('flows', by, { filter, deleted: flows.length });
    return flows.length;
  });
}
