// A user's program: it is type-checked and run against the installed package.
import {
  BfrtClient,
  codeForest,
  fitProblems,
  type Model,
  predict,
  readModel,
  readProfile,
  Schema,
  SoftSwitch,
  softwareProgram,
} from 'jewel';

const model: Model = await readModel('node_modules/jewel/config/demo/first.json');
const profile = await readProfile('standard');
const label: string =
  model.labels[
    predict(
      model,
      model.features.map(() => 0),
    )
  ];

const soft = new SoftSwitch(softwareProgram(profile));
const client = new BfrtClient({ address: `127.0.0.1:${await soft.listen('127.0.0.1:0')}` });
const { programs } = await client.describe();
const tables = Schema.parse(programs[0].info, 'the switch').tables.map(({ name }) => name);
client.close();
soft.stop();

// @ts-expect-error If the types had decayed to `any`, this would pass.
void (() => predict(model.trees, []));

console.log(JSON.stringify({ label, tables, problems: fitProblems(codeForest(model), profile) }));
