import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { packagePath } from '../../src/common/files.js';
import { jewel, scratchFolder } from '../support/cli.js';
import { hasProgram } from '../support/programs.js';

const CHART = packagePath('deploy/helm/jewel');
const EXAMPLE = ['--values', join(CHART, 'example-values.yaml')];
const PLAINTEXT = ['api.tlsSecret=', 'api.allowPlaintext=true'];
const run = (command, args, options = {}) =>
  execFileSync(command, args, { encoding: 'utf8', stdio: 'pipe', ...options });

/** The example's objects, by kind. */
function render(...settings) {
  const text = run('helm', ['template', 'lab', CHART, ...EXAMPLE, ...settings.flatMap((one) => ['--set', one])]);
  return Object.fromEntries(parseAllDocuments(text).map((document) => [document.get('kind'), document.toJS()]));
}

/** Lays out the pod's volumes under a scratch folder, and returns the path of its configuration there. */
function mountVolumes({ ConfigMap, Deployment }) {
  const root = scratchFolder();
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=jewel -keyout key -out cert';
  run('openssl', request.split(' '), { cwd: root });
  const [key, cert] = ['key', 'cert'].map((file) => readFileSync(join(root, file)));
  const tls = { 'tls.key': key, 'tls.crt': cert, 'ca.crt': cert };
  const configuration = ConfigMap.data['jewel.yaml'].replaceAll(/\/(run|var\/lib)\/jewel/g, `${root}$&`);
  const objects = {
    [ConfigMap.metadata.name]: { 'jewel.yaml': configuration },
    'jewel-tokens': { admin: 'one-secret', viewer: 'another-secret' },
    'jewel-tls': tls,
    'jewel-switch-tls': tls,
    'jewel-models': { 'model.json': readFileSync(packagePath('config/demo/first.json')) },
  };
  const { volumes, containers } = Deployment.spec.template.spec;
  for (const { name, mountPath, subPath } of containers[0].volumeMounts) {
    const { configMap, secret } = volumes.find((volume) => volume.name === name);
    for (const [file, content] of Object.entries(objects[configMap?.name ?? secret?.secretName] ?? {})) {
      const path = join(root, mountPath, file === subPath ? '' : file);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content);
    }
  }
  return join(root, containers[0].args.at(-1));
}

test('the chart deploys the package’s version', () => {
  const { version } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
  expect(parse(readFileSync(join(CHART, 'Chart.yaml'), 'utf8')).appVersion).toBe(version);
});

describe.skipIf(!hasProgram('helm') || !hasProgram('openssl'))('with Helm', () => {
  test('the chart passes the strict lint', () => {
    expect(run('helm', ['lint', '--strict', CHART, ...EXAMPLE])).toContain('0 chart(s) failed');
  });

  test.for([
    ['HTTPS', []],
    ['HTTP', PLAINTEXT],
  ])('over %s, `jewel check` accepts the files that the pod sees', async ([scheme, settings]) => {
    const objects = render(...settings, 'serviceMonitor.enabled=true');
    expect(await jewel(['check', '--config', mountVolumes(objects)])).toMatchObject({ status: 0, stderr: '' });
    const [container] = objects.Deployment.spec.template.spec.containers;
    expect(parse(objects.ConfigMap.data['jewel.yaml']).api.listen).toBe(`0.0.0.0:${container.ports[0].containerPort}`);
    // A switch that is down must take the pod neither out of its Service nor down.
    for (const probe of ['startupProbe', 'readinessProbe', 'livenessProbe'])
      expect(container[probe].httpGet).toEqual({ path: '/healthz', port: container.ports[0].name, scheme });
    expect(objects.ServiceMonitor.spec.endpoints).toMatchObject([
      { port: objects.Service.spec.ports[0].name, scheme: scheme.toLowerCase() },
    ]);
  });

  test('there is one daemon at a time, which the Service finds and Prometheus calls jewel', () => {
    const { Deployment, Service, ServiceMonitor } = render('serviceMonitor.enabled=true');
    expect(Deployment.spec).toMatchObject({ replicas: 1, strategy: { type: 'Recreate' } });
    expect(Deployment.spec.template.metadata.labels).toMatchObject(Service.spec.selector);
    expect(Service.metadata.labels).toMatchObject({
      ...ServiceMonitor.spec.selector.matchLabels,
      [ServiceMonitor.spec.jobLabel]: 'jewel',
    });
  });

  test('the claim and the ServiceMonitor are optional, and a changed configuration restarts the pod', () => {
    const [plain, changed] = [render(), render('persistence.existingClaim=mine', 'config.logLevel=debug')];
    expect(Object.keys(plain).sort()).toEqual(['ConfigMap', 'Deployment', 'PersistentVolumeClaim', 'Service']);
    expect(Object.keys(changed)).not.toContain('PersistentVolumeClaim');
    const [before, after] = [plain, changed].map(({ Deployment }) => Deployment.spec.template);
    expect(after.spec.volumes[0].persistentVolumeClaim.claimName).toBe('mine');
    expect(after.metadata.annotations).not.toEqual(before.metadata.annotations);
  });

  test.for([
    ['api.tlsSecret=', /set api.tlsSecret, or api.allowPlaintext/],
    ['image.repository=', /set image.repository/],
    ['config.switches=null', /at least one switch/],
    ['config.stateFolder=/tmp', /the chart sets config.api and config.stateFolder/],
    ['replicas=2', /replicas/],
  ])('%s is refused', ([setting, message]) => {
    expect(() => render(setting)).toThrow(new RegExp(`Error: [^]*${message.source}`));
  });
});
