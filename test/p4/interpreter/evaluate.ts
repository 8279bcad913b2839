// Expressions and statements. A scope is an object whose prototype is the scope around it.
import { asWidth, Bits, Composite, operate } from './values.js';

export const nested = (scope) => Object.create(scope);

function lookUp(holder, name) {
  const value = holder[name];
  if (value === undefined) throw new Error(`${name} is not declared`);
  return value;
}

/** A new value of a type. `fill` gives the bits of each field. */
export function create(type, scope, fill = scope.$junk) {
  if (type.width) return new Bits(type.width, fill(type.width));
  const declaration = lookUp(scope, type.name);
  if (declaration.kind === 'typedef') return create(declaration.type, scope, fill);
  const fields = {};
  for (const field of declaration.fields) fields[field.name] = create(field.type, scope, fill);
  return new Composite(fields, declaration.kind === 'header' ? false : undefined);
}

/** The preprocessor takes numbers as conditions. */
export const isTrue = (value) =>
  value instanceof Bits && value.width === undefined ? value.value !== 0n : value === true;

const EXPRESSIONS = {
  number: ({ width, value }) => new Bits(width, value),
  name: ({ name }, scope) => lookUp(scope, name),
  member({ of, name }, scope) {
    const holder = evaluate(of, scope);
    return lookUp(holder.fields ?? holder, name);
  },
  slice: ({ of, high, low }, scope) => evaluate(of, scope).slice(high, low),
  cast: ({ width, operand }, scope) => new Bits(width, evaluate(operand, scope).value),
  complement({ operand }, scope) {
    const { width, value } = evaluate(operand, scope);
    return new Bits(width, ~value);
  },
  binary({ operator, left, right }, scope) {
    const first = evaluate(left, scope);
    if (operator === '&&') return isTrue(first) && isTrue(evaluate(right, scope));
    if (operator === '||') return isTrue(first) || isTrue(evaluate(right, scope));
    return operate(operator, first, evaluate(right, scope));
  },
  /** Each item says whether it comes from an invalid header. */
  list: ({ items }, scope) =>
    items.map((item) => ({
      bits: evaluate(item, scope),
      absent: item.kind === 'member' && evaluate(item.of, scope).valid === false,
    })),
  call({ of, args, type }, scope) {
    const values = args.map((arg) => evaluate(arg, scope));
    if (of.kind === 'name') return evaluate(of, scope)(...values);
    const holder = evaluate(of.of, scope);
    const result = lookUp(holder, of.name).call(holder, ...values, ...(type ? [type] : []));
    for (const [at, value] of result?.copiedOut ?? []) assign(args[at], value, scope);
    return result;
  },
};

export const evaluate = (expression, scope) => EXPRESSIONS[expression.kind](expression, scope);

function assign(target, value, scope) {
  if (target.kind === 'slice') {
    return assign(target.of, evaluate(target.of, scope).withSlice(target.high, target.low, value), scope);
  }
  let holder = target.kind === 'member' ? evaluate(target.of, scope).fields : scope;
  const { width } = lookUp(holder, target.name);
  while (!Object.hasOwn(holder, target.name)) holder = Object.getPrototypeOf(holder);
  holder[target.name] = asWidth(value, width);
}

const STATEMENTS = {
  compound({ statements }, scope) {
    const inner = statements.some(({ kind }) => kind === 'variable') ? nested(scope) : scope;
    for (const statement of statements) execute(statement, inner);
  },
  variable({ name, type, initial }, scope) {
    scope[name] = create(type, scope);
    if (initial) scope[name] = asWidth(evaluate(initial, scope), scope[name].width);
  },
  assign: ({ target, value }, scope) => assign(target, evaluate(value, scope), scope),
  do: ({ call }, scope) => evaluate(call, scope),
  if({ condition, then, otherwise }, scope) {
    const branch = isTrue(evaluate(condition, scope)) ? then : otherwise;
    if (branch) execute(branch, scope);
  },
  switch({ subject, cases }, scope) {
    const branch = cases[evaluate(subject, scope)];
    if (branch) execute(branch, scope);
  },
};

export const execute = (statement, scope) => STATEMENTS[statement.kind](statement, scope);

/** Runs `body` with the parameters set in `scope`. Structs go by reference, which p4/ cannot tell from copying. */
export function withArguments(params, values, scope, body) {
  if (values.length !== params.length) throw new Error(`expected ${params.length} arguments`);
  params.forEach(({ name, type, direction }, at) => {
    const blank = values[at] instanceof Bits && create(type, scope);
    scope[name] = !blank ? values[at] : direction === 'out' ? blank : asWidth(values[at], blank.width);
  });
  body();
  const results = params.map(({ name }, at) => [at, scope[name]]);
  return { copiedOut: results.filter(([at, value]) => value instanceof Bits && params[at].direction?.endsWith('out')) };
}

export function callAction({ params, body }, values, scope) {
  const inner = nested(scope);
  return withArguments(params, values, inner, () => execute(body, inner));
}
