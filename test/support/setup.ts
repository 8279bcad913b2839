import fc from 'fast-check';

// The same cases on every run. Set JEWEL_SEED to try others.
fc.configureGlobal({ seed: Number(process.env.JEWEL_SEED ?? 1) });
