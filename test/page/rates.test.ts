import { expect, test } from 'vitest';
import { formatBitRate, formatRate } from '../../src/page/format.js';
import { RateMeter } from '../../src/page/rates.js';
import { collisionRate } from '../../src/page/traffic.js';

const cell = (packets, path = 'rule') => ({ class: 'web', path, packets, bytes: 100 * packets });

function ratesAfter(...totalsBySecond) {
  const meter = new RateMeter();
  totalsBySecond.forEach((totals, second) => meter.add(totals, 1000 * second));
  return meter.rates();
}

test('a rate is the increase per second, and a class that is new starts from nothing', () => {
  expect(ratesAfter([cell(900)])).toBeUndefined();
  expect(ratesAfter([cell(900)], [cell(950)], [cell(1000), cell(8, 'early')])).toEqual([cell(50), cell(4, 'early')]);
});

test('a burst leaves the rate after ten seconds', () => {
  expect(ratesAfter([], ...Array(10).fill([cell(500)]))).toEqual([cell(50)]);
  expect(ratesAfter([], ...Array(11).fill([cell(500)]))).toEqual([cell(0)]);
});

test('a restart of the daemon gives no negative rate', () => {
  expect(ratesAfter([cell(900)], [cell(950)], [cell(10)], [cell(20)], [cell(30)])).toEqual([cell(10)]);
});

test('the collision rate leaves out the packets that are not inspected', () => {
  expect(collisionRate([cell(1, 'collided'), cell(1, 'early'), cell(2), cell(96, 'ignored')])).toBe(0.25);
  expect(collisionRate([cell(96, 'ignored')])).toBeNull();
});

test('figures stay short up to a Tofino’s line rate', () => {
  expect([0.14, 12.34, 4321, 4.8e9].map(formatRate)).toEqual(['0.1', '12.3', '4.32K', '4.8G']);
  expect([0, 124_990, 8e11].map(formatBitRate)).toEqual(['0 bit/s', '1 Mbit/s', '6.4 Tbit/s']);
});
