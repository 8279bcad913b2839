const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const small = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const percent = new Intl.NumberFormat('en', { style: 'percent', maximumSignificantDigits: 2 });
const BIT_UNITS = ['bit/s', 'kbit/s', 'Mbit/s', 'Gbit/s', 'Tbit/s'];

export const UNKNOWN = '–';

export const formatRate = (value: number) => (value < 10 ? small : compact).format(value).replace('B', 'G');
export const formatCount = (value: number) => value.toLocaleString('en');
export const formatShare = (share: number | null) => (share === null ? UNKNOWN : percent.format(share));
export const plural = (count: number, one: string, many = `${one}s`) =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

export function formatBitRate(bytesPerSecond: number): string {
  let [value, unit] = [8 * bytesPerSecond, 0];
  for (; value >= 999.5 && unit < BIT_UNITS.length - 1; unit++) value /= 1000;
  return `${formatRate(value)} ${BIT_UNITS[unit]}`;
}

/** Puts class2 before class10. */
export const byName = new Intl.Collator('en', { numeric: true }).compare;
