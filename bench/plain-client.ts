// The baseline: verdicts to rules and freed slots with proto-loader's plain objects, and no bookkeeping.
import { credentials, makeClientConstructor } from '@grpc/grpc-js';
import { Schema } from '../src/bfrt/schema.js';
import { service, target } from '../src/bfrt/wire.js';
import { ClassifierTables } from '../src/pipeline/classifier-tables.js';

const client = new (makeClientConstructor(service, 'BfRuntime'))(process.argv[2], credentials.createInsecure());
const call = (method, request) =>
  new Promise((done, fail) =>
    client[method]({ clientId: 1, ...request }, (error, reply) => (error ? fail(error) : done(reply))),
  );
const [program] = (await call('GetForwardingPipelineConfig', {})).config;
const classifier = ClassifierTables.in(Schema.parse(program.bfruntimeInfo, 'the switch'));
const [rules, leases] = [classifier.rules(4), classifier.table('slots.leases')];
const [classify] = rules.actions;
const ttl = {
  fieldId: rules.data.find(({ name }) => name === '$ENTRY_TTL').id,
  stream: Buffer.from('000493e0', 'hex'),
};
const freed = { fields: leases.data.map(({ id }) => ({ fieldId: id, stream: Buffer.alloc(4) })) };

function updatesFor({ fields }, pipe) {
  const key = { fields: rules.keys.map(({ id }, index) => ({ fieldId: id, exact: { value: fields[index].stream } })) };
  const data = { actionId: classify.id, fields: [{ fieldId: classify.params[0].id, stream: fields[5].stream }, ttl] };
  const slot = {
    fields: [{ fieldId: leases.keys[0].id, exact: { value: Buffer.concat([Buffer.alloc(2), fields[7].stream]) } }],
  };
  return [
    { type: 'INSERT', entity: { tableEntry: { tableId: rules.id, key, data } } },
    {
      type: 'MODIFY',
      entity: { tableEntry: { tableId: leases.id, key: slot, data: freed, entryTgt: target(0, pipe) } },
    },
  ];
}

const stream = client.StreamChannel();
stream.write({ clientId: 1, subscribe: { notifications: { enableLearnNotifications: true } } });
for await (const { subscribe, digest } of stream) {
  if (subscribe)
    await call('SetForwardingPipelineConfig', { action: 'BIND', config: [{ p4Name: program.p4Name }] }).then(() =>
      console.log('bound'),
    );
  if (digest)
    await call('Write', {
      target: target(0),
      updates: digest.data.flatMap((record) => updatesFor(record, digest.target.pipeId)),
    });
}
