// Labels by host: MAC addresses, IP addresses and prefixes.
import ipaddr from 'ipaddr.js';
import { InputError } from '../../common/errors.js';
import { withRoom } from '../../traffic/flow-index.js';
import { KEY_LAYOUT } from '../../traffic/flow-key.js';
import { LINK } from '../../traffic/frame.js';
import { type Form, labelColumn, type LabelNames, type LabelOf, UNLABELLED } from './form.js';

const ADDRESS_COLUMN =
  /^(mac|eth|ethernet|hw|hardware|ip|ipv4|ipv6|host)?(addr|address|addresses)?$|^(ip)?(prefix|cidr|subnet|network)$/;
const MAC_BYTES = 6;
/** Where a link layer keeps the sender's address. Only Ethernet has the receiver's, at its start. */
const SOURCE_MAC: Partial<Record<number, number>> = {
  [LINK.ethernet]: 6,
  [LINK.linuxCooked]: 6,
  [LINK.linuxCooked2]: 12,
};

/** Longest-prefix matching of addresses of one length. */
class PrefixTrie {
  /** For each node: its two children, then its label plus one. */
  private nodes = new Int32Array(3);
  private used = 3;

  constructor(private readonly bits: number) {}

  /** Returns the label that the prefix had before. */
  set(bytes: number[], length: number, label: number): number {
    let node = 0;
    for (let bit = 0; bit < length; bit++) {
      const branch = node + ((bytes[bit >> 3] >> (7 - (bit & 7))) & 1);
      if (!this.nodes[branch]) {
        this.nodes = withRoom(this.nodes, this.used + 2);
        this.nodes[branch] = this.used;
        this.used += 3;
      }
      node = this.nodes[branch];
    }
    const before = this.nodes[node + 2] - 1;
    this.nodes[node + 2] = label + 1;
    return before;
  }

  /** Takes the place of `best` if a prefix here leaves fewer bits open. */
  match(bytes: Buffer, at: number, best: { label: number; openBits: number }): void {
    const { nodes, bits } = this;
    for (let node = 0, bit = 0; ; bit++) {
      if (nodes[node + 2] && bits - bit < best.openBits) {
        best.label = nodes[node + 2] - 1;
        best.openBits = bits - bit;
      }
      if (bit === bits) return;
      node = nodes[node + ((bytes[at + (bit >> 3)] >> (7 - (bit & 7))) & 1)];
      if (!node) return;
    }
  }
}

/** With colons, hyphens, dots, spaces or nothing between its parts, in either case. */
export function parseMac(text: string): number[] | undefined {
  const groups = text.split(/[:.\- ]/);
  const digits = groups.map((group) => (groups.length === MAC_BYTES && group ? group.padStart(2, '0') : group));
  const even = digits.every((group) => group.length * groups.length === 2 * MAC_BYTES);
  const hex = digits.join('');
  return even && groups.length !== 4 && /^[\da-f]{12}$/i.test(hex) ? [...Buffer.from(hex, 'hex')] : undefined;
}

/** Refuses the short and octal forms of IPv4, which in a table are typing errors. */
export function parseIp(text: string): number[] | undefined {
  if (ipaddr.IPv4.isValidFourPartDecimal(text)) return text.split('.').map(Number);
  return ipaddr.IPv6.isValid(text) ? ipaddr.IPv6.parse(text).toByteArray() : undefined;
}

function parsePrefix(text: string, where: string): { bytes: number[]; length: number } {
  const [, address = '', length] = /^([^/]+)(?:\/(\d+))?$/.exec(text) ?? [];
  const bytes = parseMac(address) ?? parseIp(address);
  if (!bytes || Number(length) > 8 * bytes.length)
    throw new InputError(`${where}: expected a MAC address, an IP address or a prefix, found "${text}"`);
  return { bytes, length: length ? Number(length) : 8 * bytes.length };
}

/** A packet takes the label of its most exactly listed address; the sender's, if both ends are listed alike. */
export function addressForm(names: LabelNames): Form<LabelOf> {
  return (columns) => {
    const addressesAt = [...columns.keys()].filter((at) => columns[at] && ADDRESS_COLUMN.test(columns[at]));
    const labelAt = labelColumn(columns);
    if (addressesAt.length === 0 || labelAt < 0) return undefined;
    const [macs, ipv4, ipv6] = [48, 32, 128].map((bits) => new PrefixTrie(bits));
    const best = { label: UNLABELLED, openBits: 0 };
    const labelOf: LabelOf = ({ bytes, start, link }, { key }) => {
      const { src, dst } = KEY_LAYOUT[key.family];
      const ips = key.family === 4 ? ipv4 : ipv6;
      const sourceMac = SOURCE_MAC[link];
      best.label = UNLABELLED;
      best.openBits = 0xff;
      if (sourceMac) macs.match(bytes, start + sourceMac, best);
      if (best.openBits) ips.match(key.bytes, src.offset, best);
      if (best.openBits && link === LINK.ethernet) macs.match(bytes, start, best);
      if (best.openBits) ips.match(key.bytes, dst.offset, best);
      return best.label;
    };
    return {
      onRow(cells, where) {
        const label = names.indexOf(cells[labelAt], where);
        if (label === UNLABELLED) return;
        const addresses = addressesAt.map((at) => cells[at]).filter(Boolean);
        for (const text of addresses.length > 0 ? addresses : ['']) {
          const { bytes, length } = parsePrefix(text, where);
          const trie = bytes.length === MAC_BYTES ? macs : bytes.length === 4 ? ipv4 : ipv6;
          const before = trie.set(bytes, length, label);
          if (before !== UNLABELLED && before !== label)
            throw new InputError(`${where}: ${text} is already labelled ${names.names[before]}`);
        }
      },
      finish: () => labelOf,
    };
  };
}
