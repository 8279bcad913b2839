// Figures and tables as the terminal and the reports both show them.

export interface TextTable {
  header: string[];
  rows: string[][];
}

export const count = (value: number) => Math.round(value).toLocaleString('en');
export const score = (value: number) => value.toFixed(3);
export const share = (part: number, whole: number) => (whole > 0 ? part / whole : 0);
export const percent = (value: number) => `${(100 * value).toFixed(1)}%`;
export const duration = (ms: number) => (ms < 1000 ? `${ms} ms` : `${ms / 1000} s`);

/** The first column aligns left, and the others right. */
export function formatTable({ header, rows }: TextTable): string {
  const lines = [header, ...rows];
  const widths = header.map((_, column) => Math.max(...lines.map((cells) => cells[column].length)));
  const pad = (cell: string, column: number) => (column ? cell.padStart(widths[column]) : cell.padEnd(widths[0]));
  return lines.map((cells) => cells.map(pad).join('  ').trimEnd()).join('\n');
}
