import { once } from 'node:events';
import type { Command } from 'commander';
import { startService } from '../api/service.js';
import { readConfig } from '../control/settings/config.js';
import { examples } from './options.js';
import { createLog, shortenPauses, stopSignal } from './running.js';

export function define(command: Command): void {
  command
    .requiredOption('-c, --config <file>', 'the YAML configuration; SIGHUP reads it again')
    .addHelpText('after', examples('jewel serve --config config/software-switch.yaml'))
    .action(async ({ config: path }: { config: string }) => {
      const stopped = once(stopSignal(), 'abort');
      const log = createLog();
      const starting = readConfig(path).then((config) => startService(config, log));
      // From the start, as an unhandled SIGHUP would end the process.
      process.on(
        'SIGHUP',
        () => void starting.then((service) => service.reload(() => readConfig(path))).catch(() => {}),
      );
      const service = await starting;
      shortenPauses();
      log.info({ url: service.url, stateFolder: service.daemon.config.stateFolder }, 'listening');
      await stopped;
      await service.stop();
      log.info('stopped; the switches keep their models and rules');
    });
}
