import { Server as TlsServer } from 'node:tls';
import type { Logger } from 'pino';
import { messageOf } from '../common/errors.js';
import type { Config } from '../control/settings/config.js';
import { Daemon } from '../control/daemon.js';
import { parseAddress } from '../control/settings/values.js';
import { buildApp } from './app.js';

/** A running daemon with its HTTP server. */
export interface Service {
  daemon: Daemon;
  url: string;
  reload(read: () => Promise<Config>): Promise<void>;
  stop(): Promise<void>;
}

export async function startService(config: Config, log: Logger): Promise<Service> {
  const daemon = await Daemon.open(config, log);
  const app = await buildApp(daemon);
  const url = await app.listen(parseAddress(config.api.listen)).catch(async (error) => {
    await daemon.stop();
    throw new Error(`cannot listen on ${config.api.listen}: ${messageOf(error)}`);
  });
  daemon.start();
  return {
    daemon,
    url,
    async reload(read) {
      if ((await daemon.reload(read)) && app.server instanceof TlsServer)
        app.server.setSecureContext(daemon.config.api.tls!);
    },
    async stop() {
      // Requests under way get their answer; a connection that only lingers does not hold up the end.
      const closed = app.close();
      await daemon.stop();
      setTimeout(() => app.server.closeAllConnections(), 1000).unref();
      await closed;
    },
  };
}
