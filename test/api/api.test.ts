import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { createServer } from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../support/cli.js';
import { hasProgram } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { flow, recordWrites, sizeModel, startDaemon, startRig } from '../support/rig.js';

const AWKWARD = ['guess', '=cmd|"a,b"', '<b>café\\</b>'];

describe('tokens', () => {
  test('the daemon makes one, for its owner’s eyes, and only /api asks for it', async () => {
    const rig = await startRig();
    const path = join(rig.folder, 'state/token');
    const secret = readFileSync(path, 'utf8').trim();
    const statusOf = async (route, token) => (await rig.api('GET', route, undefined, token)).status;
    expect(statSync(path).mode & 0o777).toBe(0o600);
    for (const route of ['models', 'events', '/%61pi/v1/models'])
      expect([await statusOf(route, ''), await statusOf(route, 'wrong')]).toEqual([401, 401]);
    for (const route of ['/healthz', '/readyz', '/metrics', '/openapi.json'])
      expect(await statusOf(route, '')).toBe(200);
    await rig.restart();
    expect(await statusOf('models', secret)).toBe(200);
    await rig.swapTo('second', sizeModel({ n: 4 }));
    expect(JSON.stringify(rig.daemon.logs)).not.toContain(secret);
  });

  test('a read-only token changes nothing, and a reload replaces tokens', async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, 'viewer'), 'look\r\n');
    const rig = await startRig({
      folder,
      top: { api: { tokens: [{ name: 'viewer', role: 'read-only', file: 'viewer' }] } },
    });
    const statuses = async () => [
      (await rig.api('GET', 'switches', undefined, 'look')).status,
      (await rig.api('PUT', 'switches/s/targets', [], 'look')).status,
    ];
    expect(await statuses()).toEqual([200, 403]);
    writeFileSync(join(folder, 'viewer'), 'other');
    await rig.daemon.reload(rig.documentWith());
    expect(await statuses()).toEqual([401, 401]);
  });
});

test('a bad request gets a problem that names the field, and changes nothing', async () => {
  const rig = await startRig();
  const writes = recordWrites(rig.node);
  const stored = readFileSync(join(rig.folder, 'state/switches/s.json'), 'utf8');
  const cases = [
    ['PUT', 'models/m', { ...sizeModel(), n: 1 }, 400, /the body: n: .*>=2/],
    ['PUT', 'models/m', '{"format":', 400, /expected JSON/],
    ['PUT', 'models/m', '['.repeat(100) + ']'.repeat(100), 400, /nested more than 32/],
    ['PUT', 'switches/s/policy', ' '.repeat(2 ** 20 + 1), 413, /too large/],
    ['PUT', 'models/..%2Ftoken', sizeModel(), 400, /the path: name: expected up to 64/],
    ['PUT', 'models/FIRST', sizeModel(), 409, /letter case/],
    ['GET', 'models/none', undefined, 404, /no model is named none/],
    ['GET', 'switches/none', undefined, 404, /no switch/],
    ['GET', 'nowhere', undefined, 404, /no route/],
    ['PUT', 'switches/s/model', { name: 'none' }, 404, /no model/],
    ['PUT', 'switches/s/model?dryrun=true', { name: 'first' }, 400, /the query: .*dryrun/],
    ['PUT', 'switches/s/policy', { large: { action: 'drop' } }, 400, /large\.appliesTo: expected "verdicts"/],
    [
      'PUT',
      'switches/s/policy',
      { larg: { action: 'pass' } },
      400,
      /no model has a class "larg"; first has guess, small, large/,
    ],
    [
      'PUT',
      'switches/s/policy',
      { large: { action: 'redirect', port: '99/0', appliesTo: 'all' } },
      400,
      /no port 99\/0/,
    ],
    ['PUT', 'switches/s/targets', [{ src: '10.0.0.0/33' }], 400, /\[0\]\.src: /],
    ['PUT', 'switches/s/targets', [{ src: '10.0.0.1', dst: '::1' }], 400, /one IP version/],
    ['DELETE', 'switches/s/flows', undefined, 400, /expected a filter, or all=true/],
    ['GET', 'switches/s/flows?limit=ten', undefined, 400, /limit: expected a whole number/],
  ];
  for (const [method, path, body, status, detail] of cases) {
    const response = await rig.api(method, path, body);
    expect({ path, ...response.body }).toMatchObject({ path, status, detail: expect.stringMatching(detail) });
    expect(response.headers.get('content-type')).toContain('application/problem+json');
  }
  expect([writes, readFileSync(join(rig.folder, 'state/switches/s.json'), 'utf8')]).toEqual([[], stored]);
  expect((await rig.api('GET', 'models')).body).toMatchObject([{ name: 'first', leaves: [3] }]);
});

test('a model is stored, downloaded, replaced and deleted', async () => {
  const rig = await startRig();
  const model = { ...sizeModel({ labels: AWKWARD }), tieTree: 0, origin: { note: 'ours' } };
  expect((await rig.api('PUT', 'models/v1.2', `\uFEFF${JSON.stringify(model)}`)).status).toBe(201);
  await rig.restart();
  expect((await rig.api('GET', 'models/v1.2')).body).toEqual(model);
  expect([
    (await rig.api('PUT', 'models/v1.2', sizeModel())).status,
    (await rig.api('DELETE', 'models/v1.2')).status,
    (await rig.api('GET', 'models/v1.2')).status,
  ]).toEqual([200, 204, 404]);
});

test('flows come in pages that together hold each once', async () => {
  const rig = await startRig();
  for (let number = 0; number < 25; number++) rig.sendMany(flow(number), 3, number % 5 ? 100 : 600);
  await rig.untilRules(25);
  const pages = [];
  for (let cursor = 0; cursor !== undefined; cursor = pages.at(-1).next)
    pages.push((await rig.api('GET', `switches/s/flows?class=small&limit=8&cursor=${cursor}`)).body);
  expect(pages.map(({ flows, total }) => [flows.length, total])).toEqual([
    [8, 20],
    [8, 20],
    [4, 20],
  ]);
  expect(new Set(pages.flatMap(({ flows }) => flows.map(({ src }) => src))).size).toBe(20);
  expect((await rig.api('DELETE', 'switches/s/flows?all=true')).body).toEqual({ deleted: 25 });
  expect(rig.node.ruleCount()).toBe(0);
});

test('the OpenAPI description has every route, and docs/api.md mentions each', async () => {
  const { body } = await (await startRig()).api('GET', '/openapi.json');
  const manual = readFileSync(new URL('../../docs/api.md', import.meta.url), 'utf8');
  expect(Object.keys(body.paths).length).toBeGreaterThan(14);
  expect(Object.keys(body.paths).filter((path) => !manual.includes(path.replace('/api/v1', '')))).toEqual([]);
  expect(body.paths['/api/v1/switches/{id}/model'].put.requestBody.content['application/json'].schema.required).toEqual(
    ['name'],
  );
});

describe('events', () => {
  test('verdicts and changes are streamed', async () => {
    const rig = await startRig();
    const response = await fetch(`${rig.daemon.url}/api/v1/events?switch=s`, {
      headers: { authorization: `Bearer ${rig.daemon.daemon.tokens[0].secret}` },
    });
    rig.sendMany(flow(1), 3);
    await rig.untilRules(1);
    await rig.api('PUT', 'switches/s/policy', {});
    let text = '';
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream()))
      if (/"change".*\n\n/.test((text += chunk))) break;
    expect([...text.matchAll(/^data: (.*)/gm)].map(([, json]) => JSON.parse(json))).toEqual([
      { type: 'verdict', switch: 's', ...flow(1), class: 'small', path: 'flow' },
      { type: 'change', switch: 's', setting: 'policy', by: 'token admin from 127.0.0.1' },
    ]);
  });

  test('a subscriber that does not read is cut off', async () => {
    const { daemon } = await startRig();
    const { events } = daemon.daemon.services;
    const socket = connect(Number(new URL(daemon.url).port), '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(
      `GET /api/v1/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${daemon.daemon.tokens[0].secret}\r\n\r\n`,
    );
    await expect.poll(() => events.listenerCount('event')).toBe(1);
    for (let sent = 0; sent < 1000 && events.listenerCount('event') > 0; sent++) {
      events.publish({ type: 'state', switch: 's', state: 'ready', problems: ['x'.repeat(100_000)] });
      await setImmediate();
    }
    expect(await daemon.metric('jewel_event_subscribers_cut_total')).toBe(1);
  });
});

test('labels stay text in the metrics and in the verdict log', async () => {
  const rig = await startRig({
    model: sizeModel({ labels: AWKWARD }),
    top: { verdictLog: { file: 'log.csv', format: 'csv' } },
  });
  rig.sendMany(flow(1), 3);
  await rig.untilRules(1);
  await rig.daemon.reload({ ...rig.documentWith(), verdictLog: { file: 'log.jsonl' } });
  rig.sendMany(flow(2), 3, 600);
  await rig.untilRules(2);
  expect(await rig.daemon.metric('jewel_flows_classified_total', { class: '=cmd|\\"a,b\\"' })).toBe(1);
  await rig.daemon.stop();
  expect(readFileSync(join(rig.folder, 'log.csv'), 'utf8')).toBe(
    `source_addr,destin_addr,source_port,destin_port,protocol,pkt_count,flow_packet_class\n10.0.0.1,192.0.2.1,40000,443,6,3,"'=cmd|""a,b"""\n`,
  );
  expect(JSON.parse(readFileSync(join(rig.folder, 'log.jsonl'), 'utf8'))).toMatchObject({
    ...flow(2),
    class: AWKWARD[2],
  });
});

test('the drift gauge is the distance between the live mix and the training mix', async () => {
  const rig = await startRig({ model: { ...sizeModel(), classMix: [0, 0.9, 0.1] } });
  expect(await rig.daemon.metric('jewel_class_drift_ratio')).toBeUndefined();
  for (let number = 0; number < 400; number++) rig.sendMany(flow(number), 3, number % 2 ? 100 : 600);
  await rig.untilRules(400);
  expect(await rig.daemon.metric('jewel_class_drift_ratio')).toBeCloseTo(0.4, 1);
});

test.skipIf(!hasProgram('openssl'))(
  'TLS serves the API, and reaches a switch behind a proxy that asks for a client certificate',
  async () => {
    const folder = scratchFolder();
    const subject = ['-subj', '/CN=lab', '-addext', 'subjectAltName=DNS:lab,IP:127.0.0.1'];
    spawnSync(
      'openssl',
      [
        'req',
        '-x509',
        '-newkey',
        'ec',
        '-pkeyopt',
        'ec_paramgen_curve:P-256',
        '-nodes',
        '-keyout',
        'key',
        '-out',
        'cert',
        ...subject,
      ],
      { cwd: folder },
    );
    const [cert, key] = ['cert', 'key'].map((file) => readFileSync(join(folder, file)));
    const rig = await startRig({ folder });
    const proxy = await startProxy(rig.node.port, (serve) =>
      createServer({ cert, key, ca: cert, requestCert: true, ALPNProtocols: ['h2'] }, serve),
    );
    await rig.restart({ address: proxy.address, tls: { serverName: 'lab' } }, 'down');
    await rig.daemon.stop();

    const secure = rig.documentWith({
      address: proxy.address,
      tls: { ca: 'cert', cert: 'cert', key: 'key', serverName: 'lab' },
    });
    const daemon = await startDaemon({ ...secure, api: { tls: { cert: 'cert', key: 'key' } } }, folder);
    await daemon.until('ready');
    const [response] = await once(get(`${daemon.url}/readyz`, { ca: cert, agent: false }), 'response');
    expect(response.resume().statusCode).toBe(200);
  },
);
