// The part of P4-16 that p4/ uses, after preprocessing. Every token takes the space behind it.
{{
  const chain = (first, rest) => rest.reduce((left, [operator, , right]) => ({ kind: 'binary', operator, left, right }), first);
}}

Program = _ @Declaration*
Condition = _ @Expression

Declaration = Annotations @(Typedef / Record / Block / Action / Table / State / Apply / Instance / Variable)

Typedef = 'typedef' End type:Type name:Name ';' _ { return { kind: 'typedef', name, type }; }
Record = kind:('header' / 'struct') End name:Name '{' _ fields:Variable* '}' _ { return { kind, name, fields }; }
Block = kind:('parser' / 'control') End name:Name params:Params '{' _ members:Declaration* '}' _
  { return { kind, name, params, members }; }
Action = ('action' / 'void') End name:Name params:Params body:Compound { return { kind: 'action', name, params, body }; }
Apply = 'apply' End body:Compound { return { kind: 'apply', body }; }
Instance = type:Type args:Arguments name:Name method:('=' _ '{' _ @Action '}' _)? ';' _
  { return { kind: 'instance', name, type, args, method }; }
Variable = type:Type name:Name initial:('=' _ @Expression)? ';' _ { return { kind: 'variable', name, type, initial }; }

Params = '(' _ @Param|.., Comma| ')' _
Param = direction:(@('inout' / 'in' / 'out') End)? type:Type name:Name { return { direction, type, name }; }

Type = 'bit' _ '<' _ width:$[0-9]+ _ '>' _ { return { width: Number(width) }; }
  / name:Name args:('<' _ @Type|1.., Comma| '>' _)? { return { name, args }; }

Table = 'table' End name:Name '{' _ properties:Property* '}' _ { return { kind: 'table', name, ...Object.fromEntries(properties) }; }
Property = @'key' End '=' _ '{' _ @Key* '}' _
  / @'actions' End '=' _ '{' _ @(Annotations @Name ';' _)* '}' _
  / ('const' End)? @$('default_action' / 'size' / 'idle_timeout') End '=' _ @Expression ';' _
Key = field:Expression ':' _ match:Name '@name("' name:$[^"]+ '")' _ ';' _ { return { field, match, name }; }

State = 'state' End name:Name '{' _ body:(!'transition' @Statement)* 'transition' End next:Transition '}' _
  { return { kind: 'state', name, body, ...next }; }
Transition = 'select' _ keys:Arguments '{' _ cases:Case* '}' _ { return { keys, cases }; }
  / state:Name ';' _ { return { keys: [], cases: [{ values: [], state }] }; }
Case = values:('default' End { return []; } / '(' _ @Keyset|1.., Comma| ')' _ / Keyset|1|) ':' _ state:Name ';' _
  { return { values, state }; }
Keyset = '_' End { return undefined; } / Expression

Statement = Annotations @(Compound / If / Switch / Variable / Simple)
Compound = '{' _ statements:Statement* '}' _ { return { kind: 'compound', statements }; }
If = 'if' End '(' _ condition:Expression ')' _ then:Statement otherwise:('else' End @Statement)?
  { return { kind: 'if', condition, then, otherwise }; }
Switch = 'switch' End '(' _ subject:Expression ')' _ '{' _ cases:(@Name ':' _ @Compound)* '}' _
  { return { kind: 'switch', subject, cases: Object.fromEntries(cases) }; }
Simple = target:Postfix value:('=' _ @Expression)? ';' _ { return value ? { kind: 'assign', target, value } : { kind: 'do', call: target }; }
  / ';' _ { return { kind: 'compound', statements: [] }; }

Expression = first:And rest:('||' _ And)* { return chain(first, rest); }
And = first:Equality rest:('&&' _ Equality)* { return chain(first, rest); }
Equality = first:Order rest:(('==' / '!=') _ Order)* { return chain(first, rest); }
Order = first:Sum rest:(('>=' / '<=' / '>' / '<') _ Sum)* { return chain(first, rest); }
Sum = first:Unary rest:(('++' / '|+|' / '|-|' / '+' / '-') _ Unary)* { return chain(first, rest); }
Unary = '~' _ operand:Unary { return { kind: 'complement', operand }; }
  / '(' _ &'bit<' type:Type ')' _ operand:Unary { return { kind: 'cast', width: type.width, operand }; }
  / Postfix
Postfix = first:Primary rest:Suffix* { return rest.reduce((of, suffix) => ({ ...suffix, of }), first); }
Suffix = '.' _ name:Name { return { kind: 'member', name }; }
  / '[' _ high:Digits ':' _ low:Digits ']' _ { return { kind: 'slice', high: Number(high), low: Number(low) }; }
  / type:('<' _ &'bit<' @Type '>' _)? args:Arguments { return { kind: 'call', type, args }; }
Primary = width:(@$[0-9]+ 'w')? digits:Digits { return { kind: 'number', width: width ? Number(width) : undefined, value: BigInt(digits) }; }
  / '(' _ @Expression ')' _
  / '{' _ items:Expression|1.., Comma| '}' _ { return { kind: 'list', items }; }
  / name:Name { return { kind: 'name', name }; }
Arguments = '(' _ @Expression|.., Comma| ')' _

// None of these changes what a program computes.
Annotations = ('@' ('pa_container_size' / 'entries_with_ranges' / 'pack' / 'placement_priority' / 'noWarn' / 'in_hash' / 'defaultonly') End ('(' [^)]* ')' _)?)*

Digits = @$('0x' [0-9a-f]i+ / [0-9]+) _
Name = @$([a-z_]i [a-z0-9_]i*) _
Comma = ',' _
End = ![a-z0-9_]i _
_ = [ \t\r\n]*
