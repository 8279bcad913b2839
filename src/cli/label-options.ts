import type { Command } from 'commander';

/** Describes a command's argument that `readLabels` takes. */
export const LIST_HELP = 'a CSV of file,label; a folder for each class; or a CSV that labels addresses or 5-tuples';

/** Adds the options that make up `LabelOptions`. */
export function withLabelOptions(command: Command): Command {
  return command
    .option('--captures <path...>', 'the captures, or folders of them, that a CSV of addresses or 5-tuples labels')
    .option('--one-trace', 'the captures are pieces of one recording: flows run on from one into the next')
    .option('--ignore-label <label...>', 'treat these labels as not listed, such as a gateway’s');
}
