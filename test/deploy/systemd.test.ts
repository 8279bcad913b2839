import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../src/common/files.js';
import { JEWEL, scratchFolder } from '../support/cli.js';
import { hasProgram } from '../support/programs.js';

const UNIT = packagePath('deploy/systemd/jewel.service');

test('the unit may write where config/tofino.yaml does, and logrotate knows the log', () => {
  const setting = (name) => new RegExp(`^${name}=(.*)`, 'm').exec(readFileSync(UNIT, 'utf8'))[1];
  const { stateFolder, verdictLog } = parse(readFileSync(packagePath('config/tofino.yaml'), 'utf8'));
  expect(stateFolder).toBe(`/var/lib/${setting('StateDirectory')}`);
  expect(dirname(verdictLog.file)).toBe(`/var/log/${setting('LogsDirectory')}`);
  expect(readFileSync(packagePath('deploy/systemd/jewel.logrotate'), 'utf8')).toContain(`\n${verdictLog.file} {`);
});

test.skipIf(!hasProgram('systemd-analyze'))('systemd finds no fault in the unit, and rates it well confined', () => {
  const unit = join(scratchFolder(), 'jewel.service');
  // It looks for the executable, which is not installed.
  writeFileSync(unit, readFileSync(UNIT, 'utf8').replaceAll(/(?<=^Exec\w+=)jewel/gm, `"${JEWEL}"`));
  const analyze = (...args) => spawnSync('systemd-analyze', [...args, unit], { encoding: 'utf8' });
  expect(analyze('verify')).toMatchObject({ status: 0, stderr: '' });
  expect(analyze('security', '--offline=true', '--threshold=20')).toMatchObject({ status: 0 });
});
