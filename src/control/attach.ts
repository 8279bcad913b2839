import { type Program, programDigest } from '../bfrt/program.js';
import { InputError, messageOf } from '../common/errors.js';
import { comingModel, isEdited } from './configured.js';
import { SwitchError } from './errors.js';
import { classifierOf, type Link } from './link.js';
import { checkReplaceable, isLoaded, noClassifierError, replaceProgram, wantedProgram } from './programs.js';
import { checkFit, Session } from './session.js';
import type { SwitchRecord } from './switch-record.js';

const REMEMBERED_CLIENT_IDS = 4;

/** Turns a new link into a session: the binding first, then the right program, then the rules. */
export class Attacher {
  /** Why the switch runs another program than the wanted one. */
  programProblem?: string;
  /** Trying it again would stop traffic again. */
  private failedPush?: { digest: string; problem: string };
  /** Also kept here, for when the disk is full. */
  private clientIds: number[];

  constructor(private readonly record: SwitchRecord) {
    this.clientIds = record.state.clientIds;
  }

  /** Undefined if it pushed a program, which ends the link. */
  async attach(link: Link): Promise<Session | undefined> {
    const { record } = this;
    const { folder, models } = record.services;
    await link.subscribe();
    const { programs, device } = await link.client.describe();
    const wanted = await wantedProgram(record, folder);
    const classifiers = programs.map(classifierOf);
    const ours = classifiers.findIndex(Boolean);
    const pushes = wanted && !isLoaded(wanted, programs) && (await this.mayPush(wanted, programs));
    if (!pushes && ours < 0)
      throw this.programProblem ? new SwitchError(this.programProblem) : noClassifierError(programs);
    if (!wanted || isLoaded(wanted, programs)) this.programProblem = undefined;

    const program = programs.at(Math.max(ours, 0));
    if (program) await this.bind(link, program);
    if (pushes) return void (await this.push(wanted, program));
    if (!this.programProblem && isEdited('pipeline', record)) {
      await record.save({ ...record.superseding('pipeline'), ...(record.config.pipeline && { pipeline: undefined }) });
    }

    const loaded = { name: program!.name, digest: programDigest(program!) };
    const session = new Session(link, loaded, classifiers[ours]!, device, models, record.recorder);
    if (!record.state.adopted) {
      await session.forgetOtherDaemons();
      await record.save({ adopted: true });
    }
    await session.takeOverRules(record);
    return session;
  }

  /** A reload is the operator's word to try again. */
  forgetFailedPush(): void {
    this.failedPush = undefined;
  }

  private async mayPush(wanted: Program, loaded: Program[]): Promise<boolean> {
    const { models } = this.record.services;
    try {
      if (loaded.length > 0 && this.failedPush?.digest === programDigest(wanted))
        throw new InputError(this.failedPush.problem);
      checkReplaceable(loaded, this.record);
      const model = comingModel(this.record, models);
      if (model && loaded.length > 0) await checkFit(model, classifierOf(wanted)!.envelope, models);
      return true;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.programProblem = error.message;
      return false;
    }
  }

  private async bind(link: Link, { name }: Program): Promise<void> {
    const earlier = this.clientIds;
    // Before binding, so that after a crash the id is known to be ours.
    const clientIds = [link.client.id, ...earlier].slice(0, REMEMBERED_CLIENT_IDS);
    await this.record.save({ clientIds }).catch((error) => this.record.log.warn(messageOf(error)));
    this.clientIds = clientIds;
    await link.bind(name, earlier);
  }

  private async push(program: Program, before: Program | undefined): Promise<void> {
    const { record } = this;
    const { pushedNames } = record.state;
    if (!pushedNames.includes(program.name)) await record.save({ pushedNames: [...pushedNames, program.name] });
    record.log.warn({ program: program.name, replaces: before?.name }, 'pushing the pipeline');
    try {
      await replaceProgram(record.config.connection, program, before);
    } catch (error) {
      this.failedPush = { digest: programDigest(program), problem: messageOf(error) };
      throw error;
    }
  }
}
