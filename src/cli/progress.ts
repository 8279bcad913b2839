import { Presets, SingleBar } from 'cli-progress';

const STEPS = 1000;

/** Runs a task under a progress bar with the time left. It shows only on a terminal. */
export async function withProgress<Result>(
  title: string,
  task: (progress: (share: number) => void) => Promise<Result>,
): Promise<Result> {
  const format = `${title} {bar} {percentage}%, {left}`;
  // The terminal's settings stay as they are, so Ctrl-C has nothing to restore.
  const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true, barsize: 30 }, Presets.shades_classic);
  const startMs = performance.now();
  bar.start(STEPS, 0, { left: 'starting' });
  try {
    return await task((share) => {
      const seconds = Math.ceil(((performance.now() - startMs) * (1 - share)) / share / 1000);
      bar.update(STEPS * share, { left: seconds < 120 ? `${seconds} s left` : `${Math.round(seconds / 60)} min left` });
    });
  } finally {
    bar.stop();
  }
}
