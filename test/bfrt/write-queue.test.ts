import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { WriteQueue } from '../../src/bfrt/write-queue.js';

const FLOW_BYTES = 160;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A second of urgent writes to a switch that takes `tookMs` over each. */
async function queueAfter({ flowsPerWrite, everyMs, tookMs }) {
  const queue = new WriteQueue(async () => void vi.advanceTimersByTime(tookMs));
  for (let ms = 0; ms < 1000; ms += everyMs) {
    vi.advanceTimersByTime(everyMs - tookMs);
    await queue.writeUrgent(() => Buffer.alloc(flowsPerWrite * FLOW_BYTES));
  }
  return queue;
}

test.each([
  ['many verdicts and a near switch', { flowsPerWrite: 10, everyMs: 1, tookMs: 0 }, 16],
  ['many verdicts and a farther one', { flowsPerWrite: 20, everyMs: 2, tookMs: 1 }, 32],
  ['a switch that cannot keep up', { flowsPerWrite: 768, everyMs: 150, tookMs: 150 }, 128],
  ['few verdicts', { flowsPerWrite: 1, everyMs: 5, tookMs: 0 }, 128],
])('a long job’s batches suit %s, and grow once the verdicts stop', async (_, load, size) => {
  const queue = await queueAfter(load);
  expect(queue.batchSize).toBe(size);
  vi.advanceTimersByTime(1000);
  expect(queue.batchSize).toBe(128);
});

test('writes never overlap, and an urgent one carries what came while it waited', async () => {
  const [sent, answers] = [[], []];
  const queue = new WriteQueue(
    (updates) => new Promise((answer) => (sent.push(String(updates)), answers.push(answer))),
  );
  let verdicts = 'first';
  void queue.write(Buffer.from('model'));
  void queue.writeUrgent(() => Buffer.from(verdicts));
  await vi.runAllTimersAsync();
  expect(sent).toEqual(['model']);
  verdicts += ' second';
  answers[0]();
  await vi.runAllTimersAsync();
  expect(sent).toEqual(['model', 'first second']);
});
