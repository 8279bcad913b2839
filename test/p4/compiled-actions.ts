import { readCompiled } from '../support/compiled.js';
import { maskOf } from './interpreter/values.js';
import { runInstructions } from './stateful-alu.js';
import { expectSame } from './twins.js';

/** A field as the assembly names it, such as `meta.jewel.now(16..31)`. */
function readField(meta, text) {
  const [, path, low = 0, high = 127] = /^meta\.([\w.]+)(?:\((\d+)\.\.(\d+)\))?$/.exec(text);
  const { value } = path.split('.').reduce((holder, name) => holder.fields[name], meta);
  return (value >> BigInt(low)) & maskOf(high - low + 1);
}

/** Has each register action that the chip runs compared with its compiled form. Returns those that have not yet run. */
export function checkAgainstAssembly(chip, name) {
  const { registers } = readCompiled(name, 'assembly.json');
  const unused = new Set([...chip.objects].filter(([, object]) => object.execute).map(([path]) => path));
  chip.onRegisterAction = ({ register, action, before, after, result }) => {
    const { width, inputs, actions } = registers[register.replace('pipe.', '')];
    const bus = Object.entries(inputs).reduce(
      (sum, [offset, field]) => sum | (readField(chip.current.meta, field) << BigInt(offset)),
      0n,
    );
    const compiled = runInstructions(actions[action.split('.').slice(2).join('_')], {
      width,
      memory: Object.values(before),
      inputs: [bus & maskOf(width), (bus >> BigInt(width)) & maskOf(width)],
      parameter: chip.objects.get('pipe.Ingress.classifier.slots.timeout').read().value,
    });
    expectSame(`the assembly of ${action}`, compiled, { memory: Object.values(after), output: result });
    unused.delete(action);
  };
  return unused;
}
