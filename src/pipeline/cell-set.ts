// Sets of small whole numbers, for the code book's inner loop. Most are short stretches, so they keep only their own words.

/** A bit for every cell. */
export type Plane = Int32Array;

export const emptyPlane = (cells: number): Plane => new Int32Array(Math.ceil(cells / 32));
export const hasCell = (plane: Plane, cell: number) => (plane[cell >> 5] >>> (cell & 31)) & 1;

export class CellSet {
  /** `words` line up with a plane's from `offset` on. */
  private constructor(
    private readonly offset: number,
    private readonly words: number[],
  ) {}

  static span(first: number, last: number): CellSet {
    const words = Array<number>((last >> 5) - (first >> 5) + 1).fill(-1);
    words[0] &= -1 << (first & 31);
    words[words.length - 1] &= -1 >>> (31 - (last & 31));
    return new CellSet(first >> 5, words);
  }

  get isEmpty(): boolean {
    return !this.words.some(Boolean);
  }

  overlaps(plane: Plane): boolean {
    for (let at = 0; at < this.words.length; at++) if (this.words[at] & plane[this.offset + at]) return true;
    return false;
  }

  isWithin(plane: Plane): boolean {
    for (let at = 0; at < this.words.length; at++) if (this.words[at] & ~plane[this.offset + at]) return false;
    return true;
  }

  without(plane: Plane): CellSet {
    return new CellSet(
      this.offset,
      this.words.map((word, at) => word & ~plane[this.offset + at]),
    );
  }

  /** How many of its cells are in neither plane. */
  countOutside([one, other]: [Plane, Plane]): number {
    let count = 0;
    for (let at = 0; at < this.words.length; at++) {
      const outside = this.words[at] & ~(one[this.offset + at] | other[this.offset + at]);
      for (let word = outside; word; word &= word - 1) count++;
    }
    return count;
  }

  addTo(plane: Plane): void {
    this.words.forEach((word, at) => (plane[this.offset + at] |= word));
  }
}
