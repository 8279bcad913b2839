import type { Model } from '../../forest/model.js';

const HALF_LIFE_MS = 10 * 60_000;
/** With fewer, chance alone would look like drift. */
const MIN_SAMPLES = 200;

/** Compares the recent class mix with the one that the model was trained on. */
export class Drift {
  private readonly counts = new Map<string, number>();
  private fadedAt = performance.now();

  constructor(readonly model: Model) {}

  add(label: string, count: number): void {
    this.counts.set(label, (this.counts.get(label) ?? 0) + count);
  }

  /** The share of the traffic that would have to change class for the two to be equal. */
  distance(): number | undefined {
    const now = performance.now();
    for (const [label, count] of this.counts)
      this.counts.set(label, count * 0.5 ** ((now - this.fadedAt) / HALF_LIFE_MS));
    this.fadedAt = now;
    const { labels, classMix } = this.model;
    const live = labels.map((label) => this.counts.get(label) ?? 0);
    const total = live.reduce((sum, count) => sum + count, 0);
    if (!classMix || total < MIN_SAMPLES) return undefined;
    return live.reduce((sum, count, index) => sum + Math.abs(count / total - classMix[index]), 0) / 2;
  }
}
