// What the commands share: argument parsers and output.
import { InvalidArgumentError } from 'commander';

export function numberFrom(low: number, high: number): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? NaN : Number(text);
    if (!(value >= low && value <= high)) throw new InvalidArgumentError(`Expected a number from ${low} to ${high}.`);
    return value;
  };
}

export function integerFrom(low: number, high: number): (text: string) => number {
  return (text) => {
    const value = numberFrom(low, high)(text);
    if (!Number.isInteger(value)) throw new InvalidArgumentError('Expected a whole number.');
    return value;
  };
}

export function commaList(text: string): string[] {
  return text.split(',').map((item) => item.trim());
}

/** Text for `command.addHelpText('after', …)`. */
export function examples(...lines: string[]): string {
  return `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

export function warn(message: string): void {
  console.error(`jewel: warning: ${message}`);
}

/** Prints a result to standard output, as JSON if `--json` was given. */
export function report<Result>(result: Result, options: { json?: boolean }, format: (result: Result) => string): void {
  console.log(options.json ? JSON.stringify(result, null, 2) : format(result));
}
