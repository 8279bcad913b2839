// As much of the C preprocessor as p4/ needs.
import { posix } from 'node:path';

const tokensOf = (text) => text.match(/\s+|"[^"]*"|\w+|##|./g) ?? [];

/** The arguments of the call whose parenthesis opens at `open`, and where it closes. */
function readArguments(tokens, open) {
  const args = [''];
  for (let at = open + 1, depth = 0; at < tokens.length; at++) {
    const token = tokens[at];
    if (depth === 0 && token === ')') return { args: args.map((arg) => arg.trim()), close: at };
    depth += Number(token === '(') - Number(token === ')');
    if (depth === 0 && token === ',') args.push('');
    else args[args.length - 1] += token;
  }
  throw new Error('a macro call never ends');
}

function substitute({ params, body }, args) {
  const values = new Map(params.map((param, at) => [param, args[at]]));
  if (params.includes('...')) values.set('__VA_ARGS__', args.slice(params.length - 1).join(', '));
  return body.replace(/\s*##\s*|#?\w+/g, (token) => {
    if (token.includes('##')) return '';
    return token[0] === '#' ? `"${values.get(token.slice(1))}"` : (values.get(token) ?? token);
  });
}

function expand(text, macros) {
  const tokens = tokensOf(text);
  let output = '';
  for (let at = 0; at < tokens.length; at++) {
    const macro = macros.get(tokens[at]);
    if (macro?.params) {
      const { args, close } = readArguments(tokens, at + 1);
      output += expand(substitute(macro, args), macros);
      at = close;
    } else output += macro ? expand(macro.body, macros) : tokens[at];
  }
  return output;
}

/** `files` has the text of each path; `isTrue` decides a condition whose macros are expanded. */
export function preprocess(files, main, predefined, isTrue) {
  const macros = new Map(Object.entries(predefined).map(([name, value]) => [name, { body: String(value) }]));
  const holds = (condition) => isTrue(expand(condition, macros));

  function include(path) {
    const text = files
      .get(path)
      .replace(/\/\/.*/g, '')
      .replace(/\\\n/g, ' ');
    /** One for each open #if. */
    const branches = [];
    let output = '';
    for (const part of text.split(/^(#.*)$/m)) {
      const [, directive, rest] = /^#(\w+) *(.*)/.exec(part) ?? [];
      const branch = branches.at(-1);
      if (directive === 'if' || directive === 'ifndef') {
        const active = directive === 'if' ? holds(rest) : !macros.has(rest);
        branches.push({ active, taken: active });
      } else if (directive === 'elif' || directive === 'else') {
        branch.active = !branch.taken && (directive === 'else' || holds(rest));
        branch.taken ||= branch.active;
      } else if (directive === 'endif') branches.pop();
      else if (branches.every(({ active }) => active))
        output += directive ? obey(directive, rest, path) : expand(part, macros);
    }
    return output;
  }

  function obey(directive, rest, path) {
    if (directive === 'include')
      return include(rest[0] === '<' ? rest : posix.join(posix.dirname(path), rest.slice(1, -1)));
    if (directive !== 'define') throw new Error(`${path}: unsupported #${directive}`);
    const [, name, params, body] = /^(\w+)(?:\((.*?)\))?(.*)/.exec(rest);
    macros.set(name, { params: params?.split(/, */), body: body.trim() });
    return '';
  }

  return include(main);
}
