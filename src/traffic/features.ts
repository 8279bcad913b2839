import { plainName } from '../common/names.js';
import { TICK_SHIFT } from './clock.js';

/** TCP's flags, as masks of its flags byte. */
export const FLAG_MASKS = { syn: 0x02, ack: 0x10, psh: 0x08, fin: 0x01, rst: 0x04, ece: 0x40 } as const;
export type FlagName = keyof typeof FLAG_MASKS;

/** Each feature's width in bits, then the names that the papers' authors gave it. A time feature's window is its width. */
const HEADER = {
  ip_len: [16, 'Current Packet Length', 'Packet Length'],
  ttl: [8, 'ip.ttl'],
  protocol: [8, 'ip.proto'],
  ip_header_len: [8, 'ip.hdr_len'],
  src_port: [16, 'Source Port'],
  dst_port: [16, 'Destination Port'],
  tcp_window: [16, 'tcp.window_size_value'],
  tcp_header_len: [4, 'tcp.hdr_len'],
  udp_len: [16, 'udp.length'],
  syn: [1, 'tcp.flags.syn'],
  ack: [1, 'tcp.flags.ack'],
  psh: [1, 'tcp.flags.push'],
  fin: [1, 'tcp.flags.fin'],
  rst: [1, 'tcp.flags.rst', 'tcp.flags.reset'],
  ece: [1, 'tcp.flags.ece', 'tcp.flags.ecn'],
} as const;

const FLOW = {
  len_min: [16, 'Min Packet Length'],
  len_max: [16, 'Max Packet Length'],
  len_total: [16, 'Packet Length Total'],
  len_mean: [16, 'Packet Length Mean'],
  udp_len_min: [16],
  udp_len_max: [16],
  iat_min: [16, 'Flow IAT Min'],
  iat_max: [16, 'Flow IAT Max'],
  iat_mean: [16, 'Flow IAT Mean'],
  duration: [16, 'Flow Duration'],
  syn_count: [8, 'SYN Flag Count'],
  ack_count: [8, 'ACK Flag Count'],
  psh_count: [8, 'PSH Flag Count'],
  fin_count: [8, 'FIN Flag Count'],
  rst_count: [8, 'RST Flag Count'],
  ece_count: [8, 'ECE Flag Count'],
} as const;

const DEFINITIONS = { ...HEADER, ...FLOW };

export type HeaderFeatureName = keyof typeof HEADER;
export type FeatureName = keyof typeof DEFINITIONS;

/** In the order of `Packet.header`. */
export const HEADER_FEATURES = Object.keys(HEADER) as HeaderFeatureName[];
export const FLOW_FEATURES = Object.keys(FLOW) as FeatureName[];
export const FEATURE_NAMES: FeatureName[] = [...HEADER_FEATURES, ...FLOW_FEATURES];

/** What rows and models hold for a flow feature before packet n. */
export const ABSENT = -1;

/** The bits of a time in nanoseconds that a feature keeps. A longer time saturates, or else wraps. */
export interface TimeWindow {
  high: number;
  low: number;
  saturate: boolean;
}

export interface Feature {
  name: FeatureName;
  /** Time features only. */
  window?: TimeWindow;
}

/** A range match works on nibbles, so a shift moves by four bits. */
export const TIME_SHIFTS = [16, 20, 24, 28] as const;
export const DEFAULT_TIME_SHIFT = 16;

/** Units of 2^shift ns, saturating at 16 bits. */
export function shiftWindow(shift: number): TimeWindow {
  return { high: shift + 15, low: shift, saturate: true };
}

/** The last tick count that a window tells apart from longer times. */
export function ceilingTicks(window: TimeWindow): number {
  return window.saturate ? 2 ** (window.high - TICK_SHIFT + 1) - 1 : 0xffffffff;
}

/** What a window keeps of a time. */
export function windowValue(nanoseconds: number, { high, low, saturate }: TimeWindow): number {
  const [units, span] = [Math.floor(nanoseconds / 2 ** low), 2 ** (high - low + 1)];
  return saturate ? Math.min(units, span - 1) : units % span;
}

export function isFlowFeature(name: FeatureName): boolean {
  return name in FLOW;
}

export function isFlag(name: string): name is FlagName {
  return Object.hasOwn(FLAG_MASKS, name);
}

export function isTimeFeature(name: FeatureName): boolean {
  return name === 'duration' || name.startsWith('iat_');
}

export function featureBits({ name, window }: Feature): number {
  return window ? window.high - window.low + 1 : DEFINITIONS[name][0];
}

/** The switch cannot divide. With n fixed, a mean is its total over a constant, so it keeps only the total. */
export function storedAs(name: FeatureName): FeatureName {
  return name === 'len_mean' ? 'len_total' : name === 'iat_mean' ? 'duration' : name;
}

/** What the stored value is divided by to give the feature. */
export function divisor(name: FeatureName, n: number): number {
  return name === 'len_mean' ? n : name === 'iat_mean' ? n - 1 : 1;
}

const SHIFT_SUFFIX = /shift(\d+)$/;

const BY_PLAIN_NAME = new Map(
  FEATURE_NAMES.flatMap((name) => {
    const [, ...aliases] = DEFINITIONS[name];
    return [name, ...aliases].map((alias) => [plainName(alias), name] as const);
  }),
);

/** Finds a feature by our name or the authors', in any letter case and punctuation. */
export function findFeature(name: string): FeatureName | undefined {
  return BY_PLAIN_NAME.get(plainName(name).replace(SHIFT_SUFFIX, ''));
}

/** A time's heading in a table says what its unit is. */
export function featureHeading(name: FeatureName, shift: number): string {
  return isTimeFeature(name) ? `${name}_shift${shift}` : name;
}

export function shiftOfHeading(heading: string): number | undefined {
  const match = SHIFT_SUFFIX.exec(plainName(heading));
  return match ? Number(match[1]) : undefined;
}
