// The kinds of value that the configuration and the API share.
import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import { fromBytes, type Prefix } from '../../bfrt/entries.js';
import type { Family } from '../../traffic/flow-key.js';

export const isDistinct = (items: unknown[]) => new Set(items).size === items.length;

/** For a refinement that relies on the checks before it. */
export const whenWellFormed = ({ issues }: { issues: unknown[] }) => issues.length === 0;

/** Also a file name, so no dot comes first and there are no slashes. */
export const nameSchema = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, 'expected up to 64 letters, digits, dots, dashes or underscores');

const PORT_EXPECTED = 'expected a front-panel port such as "1/0", or a device port number';
export const portSchema = z.union(
  [z.string().regex(/^\d{1,3}\/\d$/, PORT_EXPECTED), z.int().min(0).max(511)],
  PORT_EXPECTED,
);

export const prefixSchema = z.union(
  [z.cidrv4(), z.cidrv6(), z.ipv4(), z.ipv6()],
  'expected an IP address, or a prefix such as 10.0.0.0/8',
);

export function parsePrefix(text: string): Prefix & { family: Family } {
  const [address, length] = text.split('/');
  const bytes = Buffer.from(ipaddr.parse(address).toByteArray());
  const bits = 8 * bytes.length;
  const hostBits = BigInt(bits - Number(length ?? bits));
  return {
    family: bits === 32 ? 4 : 6,
    value: (fromBytes(bytes) >> hostBits) << hostBits,
    length: Number(length ?? bits),
  };
}

const ADDRESS = /^(\[[\da-fA-F:.]+\]|[\w.-]+):(\d{1,5})$/;

export const addressSchema = z
  .string()
  .refine((text) => Number(ADDRESS.exec(text)?.[2]) <= 65_535, 'expected HOST:PORT');

export function parseAddress(address: string): { host: string; port: number } {
  const [, host, port] = ADDRESS.exec(address)!;
  return { host: host.replace(/^\[|\]$/g, ''), port: Number(port) };
}

export function isLoopback(address: string): boolean {
  const { host } = parseAddress(address);
  return host === 'localhost' || (ipaddr.isValid(host) && ipaddr.process(host).range() === 'loopback');
}

const MS_PER_UNIT = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_EXPECTED = 'expected a time with its unit, such as 500ms, 30s, 5m or 1h';

export function durationMs(minMs: number, maxMs: number) {
  const toMs = (text: string) =>
    Math.round(parseFloat(text) * MS_PER_UNIT[text.replace(/^[\d. ]+/, '') as keyof typeof MS_PER_UNIT]);
  const range = `expected ${minMs}ms to ${maxMs / 1000}s`;
  return z
    .string(DURATION_EXPECTED)
    .regex(/^\d+(\.\d+)? ?(ms|s|m|h|d)$/, DURATION_EXPECTED)
    .transform(toMs)
    .pipe(z.number().min(minMs, range).max(maxMs, range));
}
