import type { Command } from 'commander';
import { messageOf } from '../common/errors.js';
import { checkSwitch } from '../control/check.js';
import { readConfig } from '../control/settings/config.js';
import { checkSwitches } from '../control/configured.js';
import { ModelStore } from '../control/store/model-store.js';
import { StateFolder } from '../control/store/state-folder.js';
import { examples, report } from './options.js';

interface Options {
  config: string;
  connect?: boolean;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .requiredOption('-c, --config <file>', 'the YAML configuration')
    .option('--connect', 'also check each switch: its program, its ports, and that the model fits')
    .option('--json', 'print the result as JSON')
    .addHelpText('after', examples('jewel check --config config/software-switch.yaml --connect'))
    .action(async (options: Options) => {
      const config = await readConfig(options.config);
      const folder = new StateFolder(config.stateFolder);
      const switches = await ModelStore.using(folder, async (models) => {
        await checkSwitches(config, folder, models);
        const checks = (options.connect ? config.switches : []).map(async (one) =>
          checkSwitch({ config: one, state: await folder.readSwitch(one.id) }, folder, models).then(
            (findings) => ({ id: one.id, ok: true, findings }),
            (error) => ({ id: one.id, ok: false, findings: [messageOf(error)] }),
          ),
        );
        return Promise.all(checks);
      });
      const ok = switches.every((result) => result.ok);
      const lines = switches.map(({ id, ok, findings }) => `${id}: ${ok ? 'ok' : 'FAILED'}: ${findings.join('; ')}`);
      report({ ok, switches }, options, () => [`${options.config} is valid`, ...lines].join('\n'));
      if (!ok) process.exitCode = 1;
    });
}
