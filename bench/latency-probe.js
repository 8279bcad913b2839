// Loaded into the daemon. Times each verdict from its digest's arrival to the sending of its write,
// and prints those times at SIGUSR2.
import { isMainThread } from 'node:worker_threads';

if (isMainThread) {
  const { RuleWriter } = await import('../dist/control/rules/rule-writer.js');
  const { encode } = RuleWriter.prototype;
  const waitsMs = [];
  RuleWriter.prototype.encode = function (batch) {
    const arrivalsMs = batch.inserts.map((rule) => this.book.sinceMs[rule]);
    // By then, the write has been handed to gRPC.
    queueMicrotask(() => {
      const nowMs = performance.now();
      for (const arrivalMs of arrivalsMs) waitsMs.push(nowMs - arrivalMs);
    });
    return encode.call(this, batch);
  };
  process.on('SIGUSR2', () => console.log('waits', JSON.stringify(waitsMs.splice(0))));
}
