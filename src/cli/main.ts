import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { codeOf, InputError, messageOf } from '../common/errors.js';

const EXIT = { failed: 1, wrongInput: 2 };

/** Each has a file of its name here. Only the one that runs is loaded, so that help is instant. */
const COMMANDS = {
  demo: 'run the daemon and a software switch on synthetic traffic',
  serve: 'run the daemon',
  check: 'validate a configuration, and optionally its switches; changes nothing',
  switch: 'run the software switch alone, for any BF Runtime client',
  train: 'train a model from labelled captures',
  import: 'convert a scikit-learn pickle or an ONNX forest into a model',
  evaluate: 'score a model by replaying labelled captures through the software switch',
  predict: 'classify feature rows through a model’s table entries',
  features: 'write a capture’s training rows as CSV',
  inspect: 'show a model’s shape, its cost in TCAM, and whether it fits a profile',
  p4: 'write the P4 program for a profile or a model',
  dimension: 'find how many flow slots your traffic needs',
  compare: 'compare Jewel with the other in-switch classifiers on your traffic',
};

interface CommandModule {
  define(command: Command): void;
}

async function buildProgram(argv: string[]): Promise<Command> {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
    version: string;
  };
  const program = new Command('jewel')
    .description('Classify traffic inside an Intel Tofino switch.')
    .version(version)
    .showHelpAfterError('(add --help for usage)')
    .addHelpText('after', '\nExample:\n  jewel demo')
    .exitOverride();
  const chosen = argv[0] === 'help' ? argv[1] : argv[0];
  for (const [name, summary] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary);
    if (name === chosen) ((await import(`./${name}.js`)) as CommandModule).define(command);
  }
  return program;
}

// A reader such as `head` has seen enough.
process.stdout.on('error', (error) => process.exit(codeOf(error) === 'EPIPE' ? 0 : EXIT.failed));

try {
  await (await buildProgram(process.argv.slice(2))).parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode && EXIT.wrongInput;
  } else {
    console.error(`jewel: ${messageOf(error)}`);
    process.exitCode = error instanceof InputError ? EXIT.wrongInput : EXIT.failed;
  }
}
