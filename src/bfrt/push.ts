import { setTimeout } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import { BfrtClient, type ClientOptions } from './client.js';
import { BfrtError } from './errors.js';
import type { Program } from './program.js';

const PUSH_DEADLINE_MS = 120_000;
/** The notices are written before the call returns, but travel on another stream. */
const NOTICE_GRACE_MS = 1000;

/**
 * Replaces the switch's program, which wipes its entries and ports.
 * Uses a client of its own, since a push cancels the stream of one that is bound to a name that goes away.
 */
export async function pushProgram(options: ClientOptions, { name, info, pipelines }: Program): Promise<void> {
  const client = new BfrtClient(options);
  try {
    let started = false;
    let confirm: (finished: true) => void;
    const finished = new Promise<boolean>((resolve) => (confirm = resolve));
    await client.subscribe({ onWarmInit: (isEnd) => (isEnd && started ? confirm(true) : (started = !isEnd)) });
    const config = [{ p4Name: name, bfruntimeInfo: info, profiles: pipelines }];
    await client.configure(
      { action: 'VERIFY_AND_WARM_INIT_BEGIN_AND_END', devInitMode: 'FAST_RECONFIG', config },
      PUSH_DEADLINE_MS,
    );
    // A failed push can return OK. Only the two notices can be trusted.
    if (!(await Promise.race([finished, setTimeout(NOTICE_GRACE_MS, false)]))) {
      throw new BfrtError(status.ABORTED, `the switch did not finish loading ${name}; its log has the reason`);
    }
  } finally {
    client.close();
  }
}
