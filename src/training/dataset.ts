import type { Mode } from '../forest/model.js';
import type { Feature } from '../traffic/features.js';

/** Labelled flows, one element for each. */
export interface Flows {
  label: Uint8Array;
  packets: Uint32Array;
  /** The trace that it came from. */
  trace: Uint32Array;
  /** A hash that both directions of a connection share. */
  connection: Uint32Array;
  /** How many flows it stands for: 1, unless there were too many to keep. */
  weight: Float64Array;
}

/** The packets that were kept, in the order of their arrival. */
export interface PacketLog {
  flow: Uint32Array;
  /** Its place in its flow, from 1. */
  position: Uint32Array;
  now: Uint32Array;
  /** `Packet.header` of one after another. */
  headers: Uint16Array;
}

/** The packets that a model is asked about. */
export interface Rows {
  features: Feature[];
  /** One for each feature, with what the switch would match, or ABSENT. */
  columns: Int32Array[];
  flow: Uint32Array;
  label: Uint8Array;
  /** The packet itself and those that inherit its class. */
  covers: Uint32Array;
  /** 1 for packet n. */
  mature: Uint8Array;
}

/** What kind of model rows are for. A packet model has no n. */
export interface Task {
  mode: Mode;
  n?: number;
}

/** Plain data, so that it can go to a worker thread. */
export interface Dataset {
  labels: string[];
  flows: Flows;
  /** Captures give rows for any task; a table of features has them for one. */
  source: { log: PacketLog } | { ready: Rows; task: Task };
}
