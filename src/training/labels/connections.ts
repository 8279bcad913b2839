// Labels by 5-tuple, as in Zeek's conn.log and CICFlowMeter's tables.
import { InputError } from '../../common/errors.js';
import type { Warn } from '../../traffic/capture.js';
import { FlowIndex, NOT_FOUND } from '../../traffic/flow-index.js';
import { FlowKey, KEY_LAYOUT, PROTOCOLS } from '../../traffic/flow-key.js';
import { parseIp } from './addresses.js';
import { findColumn, type Form, labelColumn, type LabelNames, type LabelOf, UNLABELLED } from './form.js';

const TUPLE_COLUMNS = [
  ['srcip', 'sourceip', 'idorigh', 'srcaddr', 'ipsrc', 'ipv4srcaddr', 'sourceaddress', 'saddr', 'src', 'source'],
  [
    'dstip',
    'destinationip',
    'idresph',
    'dstaddr',
    'ipdst',
    'ipv4dstaddr',
    'destinationaddress',
    'daddr',
    'destip',
    'dst',
    'destination',
  ],
  ['srcport', 'sourceport', 'idorigp', 'sport', 'l4srcport'],
  ['dstport', 'destinationport', 'idrespp', 'dport', 'dsport', 'l4dstport', 'destport'],
  ['protocol', 'proto', 'ipproto'],
];
/** IoT-23's logs part their last three columns with spaces instead of tabs. */
const IOT_23 = { column: 'tunnelparentslabeldetailedlabel', gap: / {2,}/ };
const DISPUTED = -2;

/** Turns a key into that of the flow in the other direction. */
export function reverse({ bytes, family }: FlowKey): void {
  const { src, dst, src_port, dst_port } = KEY_LAYOUT[family];
  const swap = (first: number, second: number, length: number) => {
    for (let index = 0; index < length; index++) {
      const byte = bytes[first + index];
      bytes[first + index] = bytes[second + index];
      bytes[second + index] = byte;
    }
  };
  swap(src.offset, dst.offset, src.length);
  swap(src_port.offset, dst_port.offset, src_port.length);
}

/** Fills `key` from the cells of a 5-tuple. Returns false for a protocol that has no flows. */
function readTuple([src, dst, srcPort, dstPort, protocolText]: string[], key: FlowKey, where: string): boolean {
  const refuse = (expected: string, found: string) =>
    new InputError(`${where}: expected ${expected}, found "${found}"`);
  if (!/^[\w./-]+$/.test(protocolText)) throw refuse('a protocol’s name or number', protocolText);
  const known = Object.entries(PROTOCOLS);
  const protocol = known.find(
    ([name, number]) => name === protocolText.toLowerCase() || number === Number(protocolText),
  );
  if (!protocol) return false;
  const [from, to] = [src, dst].map((text) => {
    const bytes = parseIp(text);
    if (!bytes) throw refuse('an IP address', text);
    return bytes;
  });
  if (from.length !== to.length) throw refuse('two addresses of one IP version', `${src} and ${dst}`);
  const port = (text: string) => {
    if (!/^(\d+(\.0+)?|0x[\da-f]+)$/i.test(text) || Number(text) > 0xffff) throw refuse('a port from 0 to 65535', text);
    return Number(text);
  };
  key.family = from.length === 4 ? 4 : 6;
  const parts = KEY_LAYOUT[key.family];
  key.bytes.set(from, parts.src.offset);
  key.bytes.set(to, parts.dst.offset);
  key.bytes.writeUInt16BE(port(srcPort), parts.src_port.offset);
  key.bytes.writeUInt16BE(port(dstPort), parts.dst_port.offset);
  key.bytes[parts.protocol.offset] = protocol[1];
  return true;
}

/** A row labels both directions, unless the other has a row of its own. */
export function connectionForm(list: string, names: LabelNames, warn: Warn): Form<LabelOf> {
  return (header) => {
    // Zeek starts its header with "#fields", which is no column.
    const isZeek = header[0] === 'fields';
    const columns = isZeek ? header.slice(1) : header;
    const tupleAt = TUPLE_COLUMNS.map((aliases) => findColumn(columns, aliases));
    const joinedAt = columns.indexOf(IOT_23.column);
    const labelAt = joinedAt < 0 ? labelColumn(columns) : joinedAt;
    if (labelAt < 0 || tupleAt.includes(-1)) return undefined;

    const [flows, key] = [new FlowIndex(), new FlowKey()];
    const labels: number[] = [];
    let [disputed, skipped] = [0, 0];
    const labelOf: LabelOf = (_frame, packet) => {
      let flow = flows.find(packet.key);
      if (flow === NOT_FOUND) {
        key.words.set(packet.key.words);
        reverse(key);
        flow = flows.find(key);
      }
      return flow === NOT_FOUND ? UNLABELLED : Math.max(labels[flow], UNLABELLED);
    };
    return {
      onRow(cells, where) {
        if (isZeek && cells[0].startsWith('#')) return;
        const tuple = tupleAt.map((at) => cells[at]);
        if (!readTuple(tuple, key, where)) return void skipped++;
        const text = joinedAt < 0 ? cells[labelAt] : (cells[labelAt].split(IOT_23.gap).at(1) ?? '');
        const label = names.indexOf(text, where);
        const flow = flows.find(key);
        if (flow === NOT_FOUND) {
          labels[flows.add(key)] = label;
        } else if (labels[flow] !== label && labels[flow] !== DISPUTED) {
          labels[flow] = DISPUTED;
          disputed++;
        }
      },
      finish() {
        if (skipped) warn(`${list}: left out ${skipped} of its rows, whose protocol is neither TCP nor UDP`);
        if (disputed) warn(`${list}: ${disputed} of its 5-tuples have more than one label, and stay unlabelled`);
        return labelOf;
      },
    };
  };
}
