import { type Command, InvalidArgumentError } from 'commander';
import { DEFAULT_TIMING, type Timing } from '../analysis/controller.js';
import { integerFrom, numberFrom } from './options.js';

export interface TimingOptions {
  slotTimeout?: number;
  ruleTimeout: number;
  controllerDelay: number;
}

const HOUR_MS = 3_600_000;

/** The range that the daemon takes. */
export const slotTimeoutMs = integerFrom(1, 60_000);

export function slotCount(text: string): number {
  const slots = integerFrom(16, 65_536)(text);
  if (slots & (slots - 1)) throw new InvalidArgumentError('Expected a power of two.');
  return slots;
}

export function withSlotTimeout(command: Command): Command {
  const help = 'how long an idle flow keeps its slot from others';
  return command.option('--slot-timeout <ms>', help, slotTimeoutMs, DEFAULT_TIMING.slotTimeoutMs);
}

/** Adds the options of the simulated controller. */
export function withControllerOptions(command: Command): Command {
  const { ruleTimeoutMs, controllerDelayMs } = DEFAULT_TIMING;
  return command
    .option('--rule-timeout <ms>', 'how long an idle flow keeps its rule', numberFrom(1, 1000 * HOUR_MS), ruleTimeoutMs)
    .option('--controller-delay <ms>', 'from a verdict to its rule', numberFrom(0, HOUR_MS), controllerDelayMs);
}

export function timingFrom({ slotTimeout, ruleTimeout, controllerDelay }: TimingOptions): Timing {
  return {
    slotTimeoutMs: slotTimeout ?? DEFAULT_TIMING.slotTimeoutMs,
    ruleTimeoutMs: ruleTimeout,
    controllerDelayMs: controllerDelay,
  };
}
