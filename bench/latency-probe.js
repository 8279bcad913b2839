// Loaded into the daemon. Times each verdict from its digest's arrival to the sending of its write,
// and prints those times at SIGUSR2.
import { isMainThread } from 'node:worker_threads';

function before(object, method, observe) {
  const original = object[method];
  object[method] = function (...args) {
    observe.apply(this, args);
    return original.apply(this, args);
  };
}

if (isMainThread) {
  const { BfrtClient } = await import('../dist/bfrt/client.js');
  const { RuleWire } = await import('../dist/control/rules/rule-wire.js');
  const { RuleWriter } = await import('../dist/control/rules/rule-writer.js');
  const arrivalsMs = [];
  /** For each write that waits for its turn, how many rules it inserts. */
  const waiting = [];
  const waitsMs = [];
  let encoded = 0;

  before(RuleWriter.prototype, 'insert', function (rule) {
    arrivalsMs.push(this.book.sinceMs[rule]);
  });
  before(RuleWire.prototype, 'insert', () => encoded++);
  before(BfrtClient.prototype, 'writeEncoded', () => {
    waiting.push(encoded);
    encoded = 0;
  });
  before(BfrtClient.prototype, 'call', ({ path }) => {
    if (!path.endsWith('/Write')) return;
    for (const arrivalMs of arrivalsMs.splice(0, waiting.shift())) waitsMs.push(performance.now() - arrivalMs);
  });
  process.on('SIGUSR2', () => console.log('waits', JSON.stringify(waitsMs.splice(0))));
}
