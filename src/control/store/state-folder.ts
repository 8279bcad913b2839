import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { type Program, programDigest, readProgram } from '../../bfrt/program.js';
import { parseJson, validate } from '../../common/documents.js';
import { blamePath, messageOf } from '../../common/errors.js';
import { MEBIBYTE, readText, replaceFile } from '../../common/files.js';
import { classSchema } from '../settings/class-ids.js';
import { checkedSecret } from '../settings/config.js';
import { policySchema } from '../settings/policy.js';
import { targetsSchema } from '../settings/targets.js';
import { nameSchema } from '../settings/values.js';

/** What both the configuration and the API can set. */
export const SETTINGS = ['pipeline', 'model', 'policy', 'targets'] as const;
export type Setting = (typeof SETTINGS)[number];

const switchStateSchema = z.strictObject({
  format: z.literal('jewel-switch-state'),
  version: z.literal(1, 'expected 1; a later version needs a later Jewel'),
  /** False until the switch's rules and slots are known to use these class ids. */
  adopted: z.boolean().default(false),
  classes: z.array(classSchema).default([]),
  active: nameSchema.optional(),
  previous: nameSchema.optional(),
  /** By class key. */
  policy: policySchema.default({}),
  targets: targetsSchema.default([]),
  /** The digest of a pipeline that was deployed through the API. */
  pipeline: nameSchema.optional(),
  /** The programs that this daemon has pushed, and so may replace. */
  pushedNames: z.array(z.string()).default([]),
  /** A digest of each setting as the configuration last had it. One that differs has been edited since. */
  configured: z.partialRecord(z.enum(SETTINGS), z.string()).default({}),
  /** Those under which a connection that died may still hold the binding. */
  clientIds: z.array(z.int()).default([]),
});

export type SwitchState = z.output<typeof switchStateSchema>;

/** The disk refused a write. The file is as it was. */
export class StorageError extends Error {}

/** What the daemon keeps across restarts. docs/operating.md describes the files. */
export class StateFolder {
  constructor(readonly path: string) {}

  async create(): Promise<void> {
    try {
      for (const part of ['models', 'switches', 'pipelines'])
        await mkdir(join(this.path, part), { recursive: true, mode: 0o700 });
    } catch (error) {
      throw blamePath(this.path, error);
    }
  }

  /** Atomic, and on the disk by the time it returns. */
  async write(relative: string, content: string | Buffer): Promise<void> {
    const path = join(this.path, relative);
    try {
      await replaceFile(path, content, 0o600);
    } catch (error) {
      throw new StorageError(`could not write ${path}: ${messageOf(error)}`);
    }
  }

  async list(part: string): Promise<string[]> {
    return existsSync(join(this.path, part)) ? readdir(join(this.path, part)) : [];
  }

  remove(relative: string): Promise<void> {
    return rm(join(this.path, relative), { recursive: true, force: true });
  }

  async readSwitch(id: string): Promise<SwitchState> {
    const path = join(this.path, 'switches', `${id}.json`);
    const blank = { format: 'jewel-switch-state', version: 1 };
    return validate(
      switchStateSchema,
      existsSync(path) ? parseJson(await readText(path, 4 * MEBIBYTE), path) : blank,
      path,
    );
  }

  /** Those that have left the configuration too: they may come back. */
  async readSwitches(): Promise<Map<string, SwitchState>> {
    const ids = (await this.list('switches')).flatMap((file) => /^(.+)\.json$/.exec(file)?.[1] ?? []);
    return new Map(await Promise.all(ids.map(async (id) => [id, await this.readSwitch(id)] as const)));
  }

  writeSwitch(id: string, state: SwitchState): Promise<void> {
    return this.write(`switches/${id}.json`, `${JSON.stringify(state, null, 1)}\n`);
  }

  readPipeline(digest: string): Promise<Program> {
    return readProgram(join(this.path, 'pipelines', digest));
  }

  /** Keeps a copy in the compiler's layout, and returns its digest. */
  async writePipeline(program: Program): Promise<string> {
    const digest = programDigest(program);
    const [{ profileName, context, binary }] = program.pipelines;
    const files = {
      [`${program.name}.conf`]: '',
      'bf-rt.json': program.info,
      [`${profileName}/context.json`]: context,
      [`${profileName}/tofino.bin`]: binary,
    };
    for (const [name, content] of Object.entries(files)) await this.write(join('pipelines', digest, name), content);
    return digest;
  }

  /** Pipelines that no switch runs, and the drafts of writes that a crash cut short. */
  async removeLeftovers(): Promise<void> {
    for (const part of ['.', 'models', 'switches']) {
      for (const file of await this.list(part))
        if (/^\.[\da-f-]{36}\.tmp$/.test(file)) await this.remove(join(part, file));
    }
    const used = [...(await this.readSwitches()).values()].map(({ pipeline }) => pipeline);
    for (const digest of await this.list('pipelines'))
      if (!used.includes(digest)) await this.remove(`pipelines/${digest}`);
  }

  /** The admin token for a daemon that was given none. It is made once. */
  async ownToken(): Promise<string> {
    const path = join(this.path, 'token');
    if (!existsSync(path)) await this.write('token', `${randomBytes(24).toString('base64url')}\n`);
    return checkedSecret(await readText(path, MEBIBYTE), path);
  }
}
