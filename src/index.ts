// Jewel as a library: `import { BfrtClient } from 'jewel'`.

// A BF Runtime client, for any P4 program.
export { BfrtClient, type ClientOptions, type ReadOptions } from './bfrt/client.js';
export type { Entry, KeyValue, Value } from './bfrt/entries.js';
export { BfrtError, RefusedError } from './bfrt/errors.js';
export { type Program, readProgram } from './bfrt/program.js';
export { pushProgram } from './bfrt/push.js';
export { Schema, type Table } from './bfrt/schema.js';
export type { Subscription, SubscriptionHandlers } from './bfrt/subscription.js';
export type { Update } from './bfrt/updates.js';

// Models, and whether they fit a pipeline.
export { InputError } from './common/errors.js';
export { importForest, type ImportOptions } from './forest/import.js';
export { type Model, modelDigest, readModel, writeModel } from './forest/model.js';
export { predict } from './forest/predict.js';
export { fitProblems, fitProfile } from './pipeline/fit.js';
export { codeForest } from './pipeline/forest-code.js';
export { type Profile, readProfile } from './pipeline/profile.js';

// The software switch, and traffic for it.
export { softwareProgram } from './softswitch/device.js';
export { captureRecording, type Recording, replay, syntheticRecording } from './softswitch/replay.js';
export { SoftSwitch } from './softswitch/soft-switch.js';
