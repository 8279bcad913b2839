import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { formatModel } from '../../src/forest/model.js';
import { startDemo } from '../support/background.js';
import { scratchFolder } from '../support/cli.js';
import { randomModel } from '../support/forests.js';
import { hasProgram } from '../support/programs.js';
import { flow, sizeModel, startDaemon, startRig, startSwitch } from '../support/rig.js';
import { linkTo, openPage, press, screenshot, textOf, upload } from './browser.js';

const DROP = { action: 'drop', appliesTo: 'verdicts' };

test('the page needs no token, comes with a strict policy, and is all that its routes serve', async () => {
  const { api } = await startRig();
  const { status, headers } = await api('GET', '/', undefined, null);
  expect([status, headers.get('content-type')]).toEqual([200, 'text/html; charset=utf-8']);
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
  expect((await api('GET', '/page/main.js', undefined, null)).status).toBe(200);
  for (const name of ['missing.js', 'tsconfig.json', '..%2Findex.js', '..%2Fcli%2Fmain.js'])
    expect((await api('GET', `/page/${name}`)).status, name).toBe(404);
});

describe.skipIf(!hasProgram('chromium'))('in Chromium', () => {
  test('the demo’s link shows live traffic, and leaves no token in the address', async () => {
    const demo = await startDemo();
    const page = await openPage(demo.link);
    await textOf(page, '#state').toBe('ready');
    expect(page.url()).toBe(`${demo.url}/`);
    await page.reload();
    await textOf(page, '#traffic tr:has(th:text-is("video")) td:last-child').toMatch(/^[1-9]/);
    await textOf(page, '#figures').toMatch(
      /Collision rate\s+[\d.]+%[^]*IPv4 table use[^]*[1-9][\d,]* of[^]*Drift\s+[\d.]+%/,
    );
    await expect.poll(() => page.locator('#verdicts tr').count()).toBe(10);
    await screenshot(page, 'demo');
  });

  test('a model is uploaded, tried, swapped in and rolled back, and one that cannot be says why', async () => {
    const rig = await startRig();
    const page = await openPage(linkTo(rig.daemon));
    const verdictAt = () => rig.node.soft.device.plane.settings.countdown + 1;
    await upload(page, 'notes.json', 'not a model');
    await textOf(page, '#model-outcome.failure').toMatch(/JSON/);
    await upload(page, 'big.json', formatModel(randomModel(1, { trees: 5 })));
    await textOf(page, '#model-outcome').toMatch(/^big is stored/);
    await press(page, 'Dry run');
    await textOf(page, '#model-outcome.failure').toMatch(/5 trees/);
    await screenshot(page, 'refusal');

    await upload(page, 'week 2.json', `\uFEFF${formatModel(sizeModel({ n: 5 }))}`);
    await textOf(page, '#model-outcome').toMatch(/^week-2 is stored/);
    await press(page, 'Dry run');
    await textOf(page, '#model-outcome').toBe('week-2 fits s. Nothing was changed.');
    expect(verdictAt()).toBe(3);
    await press(page, 'Swap');
    await textOf(page, '#active-model b').toBe('week-2');
    expect(verdictAt()).toBe(5);
    await press(page, 'Roll back to first');
    await textOf(page, '#model-outcome').toBe('s is back on first.');
    expect(verdictAt()).toBe(3);
  });

  test('saving a policy keeps other models’ classes and others’ changes, and polls keep the user’s edits', async () => {
    const rig = await startRig({
      model: sizeModel({ labels: ['0', '1', 'old'] }),
      settings: { policy: { 1: DROP, old: DROP } },
    });
    await rig.swapTo('second', sizeModel());
    const policy = async () => (await rig.api('GET', 'switches/s/policy')).body;
    const before = await policy();
    expect(Object.keys(before)).toHaveLength(2);
    const page = await openPage(linkTo(rig.daemon));
    await page.getByLabel('Action for large').selectOption('redirect');
    await page.getByLabel('Action for small').selectOption('mark');
    await page.getByLabel('DSCP for small').fill('46');
    await page.getByLabel('Packets of small').selectOption('all');
    await page.getByLabel('Port for large').pressSequentially('99');

    await rig.api('PUT', 'switches/s/policy', { ...before, guess: DROP, small: DROP });
    await expect.poll(() => page.getByLabel('Action for guess').inputValue()).toBe('drop');
    await page.keyboard.type('/0');
    await press(page, 'Save policy');
    await textOf(page, '#policy-outcome.failure').toMatch(/99\/0/);
    await textOf(page, '#policy-note').toBe('2 unsaved changes');
    await screenshot(page, 'policy');

    await page.getByLabel('Port for large').fill('9/0');
    // The page has no time to see this one.
    const guess = { action: 'drop', appliesTo: 'all' };
    await rig.api('PUT', 'switches/s/policy', { ...before, guess });
    await press(page, 'Save policy');
    await textOf(page, '#policy-outcome').toBe('The policy is in force.');
    expect(await policy()).toEqual({
      ...before,
      guess,
      small: { action: 'mark', dscp: 46, appliesTo: 'all' },
      large: { action: 'redirect', port: '9/0', appliesTo: 'verdicts' },
    });

    await page.getByLabel('Action for old').selectOption('pass');
    await rig.swapTo('third', sizeModel({ n: 4 }));
    await textOf(page, '#policy-note').toMatch(/^1 unsaved change. The model has changed/);
    await press(page, 'Discard changes');
    expect(await page.getByLabel('Action for old').inputValue()).toBe('drop');
  });

  test('labels stay text', async () => {
    const markup = '<img src=x onerror=alert(1)> é&amp;';
    const rig = await startRig({ model: sizeModel({ labels: ['constructor', markup, 'large'] }) });
    const page = await openPage(linkTo(rig.daemon));
    await page.getByLabel(`Action for ${markup}`).selectOption('drop');
    await press(page, 'Save policy');
    await expect.poll(async () => (await rig.api('GET', 'switches/s/policy')).body).toEqual({ [markup]: DROP });
    rig.sendMany(flow(1, { src: '2001:db8::1', dst: '2001:db8::2' }), 3);
    await textOf(page, '#verdicts').toContain(`[2001:db8::1]:40000\t[2001:db8::2]:443\tTCP\t${markup}`);
    await textOf(page, '#traffic').toContain(markup);
    expect(await page.locator('main img').count()).toBe(0);
  });

  test('no token, a wrong one, a read-only one and a daemon that went away each get their message', async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, 'viewer'), 'only+looking/here==');
    const api = { tokens: [{ name: 'viewer', role: 'read-only', file: 'viewer' }] };
    const rig = await startRig({ folder, top: { api } });
    const { url } = rig.daemon;
    const page = await openPage(url);
    for (const wrong of ['wrong', 'tøken…']) {
      await page.getByLabel('Token').fill(wrong);
      await press(page, 'Open');
      await textOf(page, '#banner').toBe('The daemon does not accept that token.');
    }
    await screenshot(page, 'token');
    await page.getByLabel('Token').fill(' only+looking/here== ');
    await press(page, 'Open');
    await press(page, 'Swap');
    await textOf(page, '#model-outcome').toMatch(/^This token is read-only, so nothing was changed/);
    await press(page, 'Change token');
    await page.goto(`${url}/#token=only+looking/here==`);
    await page.locator('#status').waitFor();

    await rig.daemon.stop();
    await textOf(page, '#banner').toMatch(/^The daemon does not answer.* What you see is from \d\d:\d\d:\d\d/);
    await screenshot(page, 'outage');
    await startDaemon({ ...rig.documentWith(), api: { ...api, listen: new URL(url).host } }, folder);
    await page.locator('#banner').waitFor({ state: 'hidden' });
    let number = 0;
    const afterAnotherFlow = () => (rig.sendMany(flow(++number), 3), page.locator('#verdicts').innerText());
    await expect.poll(afterAnotherFlow, { interval: 300 }).toMatch(/small/);
  });

  test('32 switches with 27 classes fit a desk and a phone, and take a model all at once', async () => {
    const folder = scratchFolder();
    const labels = Array.from(
      { length: 27 },
      (_, index) => `${['Camera', 'Smart plug in the hall', 'Hub'][index % 3]} ${index}`,
    );
    writeFileSync(join(folder, 'first.json'), formatModel(randomModel(2, { labels, depth: 5 })));
    const nodes = await Promise.all(Array.from({ length: 32 }, () => startSwitch()));
    const switches = nodes.map(({ address }, index) => ({ id: `edge${index}`, address }));
    const daemon = await startDaemon(
      { defaults: { model: 'first.json', timeouts: { answer: '5m' } }, switches },
      folder,
    );
    const page = await openPage(linkTo(daemon), { viewport: { width: 1440, height: 900 } });
    await textOf(page, '#summary').toBe('32 of 32 switches ready');
    await page.getByLabel('Action for Camera 0').selectOption('drop');
    await page.getByRole('link', { name: 'edge20' }).click();
    await textOf(page, '#switch-id').toBe('edge20');
    expect(await page.getByLabel('Action for Camera 0').inputValue()).toBe('pass');
    await page.getByRole('link', { name: 'edge0' }).click();
    await textOf(page, '#policy-note').toBe('1 unsaved change');
    expect(await page.locator('#traffic tbody tr').count()).toBe(27);
    await screenshot(page, 'fleet');
    await page.setViewportSize({ width: 390, height: 800 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
    await screenshot(page, 'phone');
    await page.setViewportSize({ width: 1440, height: 900 });

    await upload(page, 'second.json', formatModel(sizeModel({ n: 5 })));
    await page.getByLabel('on all switches').check();
    await press(page, 'Swap');
    await textOf(page, '#model-outcome').toBe('second now runs on all 32 switches.');
    expect(nodes.map(({ soft }) => soft.device.plane.settings.countdown + 1)).toEqual(Array(32).fill(5));

    nodes[5].soft.stop();
    await textOf(page, '#summary').toBe('31 of 32 switches ready · edge5 is down');
    await page.getByRole('link', { name: 'edge5' }).click();
    await textOf(page, '#state').toBe('down');
    await textOf(page, '#problems').toMatch(/\w/);
    await page.emulateMedia({ colorScheme: 'dark' });
    await screenshot(page, 'down');
  });
});
