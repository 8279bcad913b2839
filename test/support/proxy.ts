import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** A TCP proxy on loopback whose connections can be cut or black-holed. */
export async function startProxy(targetPort, create = createServer) {
  const pairs = new Set();
  const proxy = {
    address: '',
    /** While set, nothing passes, and neither end learns of the other's death. */
    swallows: false,
    cut() {
      for (const pair of pairs) pair.sockets.forEach((socket) => socket.destroy());
      pairs.clear();
    },
    /** The connections of now stay dead for good. */
    blackHole() {
      proxy.swallows = true;
      for (const pair of pairs) pair.dead = true;
    },
  };
  const server = create((near) => {
    const far = connect(targetPort, '127.0.0.1');
    const pair = { sockets: [near, far], dead: proxy.swallows };
    pairs.add(pair);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.setNoDelay(true);
      from.on('data', (bytes) => pair.dead || to.write(bytes));
      from.on('error', () => {});
      from.on('close', () => pair.dead || (to.end(), pairs.delete(pair)));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  proxy.address = `127.0.0.1:${server.address().port}`;
  onTestFinished(() => (proxy.cut(), void server.close()));
  return proxy;
}
