import { expect, test } from 'vitest';
import { Confusion, MISSED } from '../../src/training/scores.js';

test('scores match a case worked out by hand, in which a miss is no class’s false positive', () => {
  const confusion = new Confusion(3);
  confusion.add(0, 0, 6);
  confusion.add(0, 1, 2);
  confusion.add(1, 1, 1);
  confusion.add(1, MISSED, 2);
  // Class 2 never occurs, so it stays out of the macro average.
  confusion.add(1, 2, 1);
  const { f1, accuracy, missed, classes } = confusion.scores();
  expect(classes[0]).toEqual({ precision: 1, recall: 6 / 8, f1: 12 / 14, support: 8 });
  expect(classes[1]).toEqual({ precision: 1 / 3, recall: 1 / 4, f1: 2 / 7, support: 4 });
  expect(f1.micro).toBeCloseTo(14 / 22);
  expect(f1.macro).toBeCloseTo(4 / 7);
  expect(f1.weighted).toBeCloseTo(2 / 3);
  expect(f1.mean).toBeCloseTo((14 / 22 + 4 / 7 + 2 / 3) / 3);
  expect([accuracy, missed]).toEqual([7 / 12, 2 / 12]);
  expect(confusion.matrix()[1]).toEqual([0, 1, 1, 2]);
});

test('nothing scored gives zeros, not NaN', () => {
  expect(new Confusion(2).scores().f1).toEqual({ micro: 0, macro: 0, weighted: 0, mean: 0 });
});
