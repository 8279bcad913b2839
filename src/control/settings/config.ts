// Reads the configuration and every file that it names, so that a mistake shows before anything changes.
import { basename, dirname, resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import { credentials } from '@grpc/grpc-js';
import type { ClientOptions } from '../../bfrt/client.js';
import { type Program, readProgram } from '../../bfrt/program.js';
import { readYaml, validate } from '../../common/documents.js';
import { InputError, messageOf } from '../../common/errors.js';
import { MEBIBYTE, readBytes, readText } from '../../common/files.js';
import { modelDigest, readModel } from '../../forest/model.js';
import { type ConfigFile, configSchema, type SwitchFile } from './config-schema.js';
import type { StoredModel } from '../store/model-store.js';

export interface Token {
  name: string;
  role: 'admin' | 'read-only';
  secret: string;
}

export interface SwitchConfig extends Omit<SwitchFile, 'pipeline' | 'model'> {
  connection: ClientOptions;
  pipeline?: Program;
  /** Its name is its file's. */
  model?: StoredModel;
}

export interface Config extends Omit<ConfigFile, 'api' | 'switches'> {
  api: { listen: string; tls?: { cert: Buffer; key: Buffer }; tokens: Token[] };
  switches: SwitchConfig[];
}

export function checkedSecret(text: string, source: string): string {
  if (!/^[\x21-\x7e]+$/.test(text.trim()))
    throw new InputError(`${source}: expected a token: one line of ASCII without spaces`);
  return text.trim();
}

async function readNamedModel(path: string): Promise<StoredModel> {
  const model = await readModel(path);
  const name = basename(path)
    .replace(/\.json$/i, '')
    .replace(/[^\w.-]+/g, '-')
    .replace(/^[^A-Za-z0-9]+/, '')
    .slice(0, 48);
  return { name: name || 'model', model, digest: modelDigest(model) };
}

/** Reads the files that a configuration names. Switches that name the same file share its content. */
class NamedFiles {
  private readonly loaded = new Map<unknown, Map<string, unknown>>();

  constructor(
    private readonly source: string,
    readonly folder: string,
  ) {}

  async read<Content>(field: string, path: string, reader: (path: string) => Promise<Content>): Promise<Content> {
    const known = this.loaded.get(reader) ?? new Map<string, unknown>();
    this.loaded.set(reader, known);
    try {
      if (!known.has(path)) known.set(path, await reader(resolve(this.folder, path)));
      return known.get(path) as Content;
    } catch (error) {
      throw error instanceof InputError ? new InputError(`${this.source}: ${field}: ${error.message}`) : error;
    }
  }

  async tls(field: string, paths: { ca?: string; cert?: string; key?: string }) {
    const pem = async (part: keyof typeof paths) =>
      paths[part] ? await this.read(`${field}.${part}`, paths[part], (path) => readBytes(path, MEBIBYTE)) : undefined;
    const files = { ca: await pem('ca'), cert: await pem('cert'), key: await pem('key') };
    try {
      createSecureContext(files);
    } catch (error) {
      throw new InputError(`${this.source}: ${field}: expected a PEM certificate and its key (${messageOf(error)})`);
    }
    return files;
  }
}

async function loadSwitch(file: SwitchFile, field: string, files: NamedFiles): Promise<SwitchConfig> {
  const { address, deviceId, timeouts, tls, pipeline, model } = file;
  const pem = tls && (await files.tls(`${field}.tls`, tls));
  return {
    ...file,
    connection: {
      address,
      deviceId,
      deadlineMs: timeouts.answer,
      credentials: pem && credentials.createSsl(pem.ca, pem.key, pem.cert),
      serverName: tls?.serverName,
    },
    pipeline: pipeline ? await files.read(`${field}.pipeline`, pipeline, readProgram) : undefined,
    model: model ? await files.read(`${field}.model`, model, readNamedModel) : undefined,
  };
}

async function loadApi({ listen, tls, tokens }: ConfigFile['api'], files: NamedFiles): Promise<Config['api']> {
  const loaded: Token[] = [];
  for (const [index, { name, role, file }] of tokens.entries()) {
    const secret = await files.read(`api.tokens[${index}].file`, file, async (path) =>
      checkedSecret(await readText(path, MEBIBYTE), path),
    );
    loaded.push({ name, role, secret });
  }
  const { JEWEL_TOKEN } = process.env;
  if (JEWEL_TOKEN)
    loaded.push({ name: 'JEWEL_TOKEN', role: 'admin', secret: checkedSecret(JEWEL_TOKEN, 'JEWEL_TOKEN') });
  const pem = tls && (await files.tls('api.tls', tls));
  return { listen, tokens: loaded, tls: pem && { cert: pem.cert!, key: pem.key! } };
}

/** Relative paths start at `folder`. */
export async function loadConfig(document: unknown, source: string, folder: string): Promise<Config> {
  const file = validate(configSchema, document, source);
  const files = new NamedFiles(source, folder);
  const switches: SwitchConfig[] = [];
  for (const [index, one] of file.switches.entries()) switches.push(await loadSwitch(one, `switches[${index}]`, files));
  return {
    logLevel: file.logLevel,
    stateFolder: resolve(folder, file.stateFolder),
    verdictLog: file.verdictLog && { ...file.verdictLog, file: resolve(folder, file.verdictLog.file) },
    api: await loadApi(file.api, files),
    switches,
  };
}

export async function readConfig(path: string): Promise<Config> {
  return loadConfig(await readYaml(path), path, dirname(path));
}
