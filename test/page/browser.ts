import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, expect, onTestFinished } from 'vitest';

let browser;
afterAll(() => browser?.close());

/** The test fails if the page throws, breaks its content security policy, or asks another host for anything. */
export async function openPage(link, options = {}) {
  browser ??= await chromium.launch({ executablePath: execFileSync('which', ['chromium']).toString().trim() });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()),
  );
  page.on('request', (request) => new URL(request.url()).origin !== new URL(link).origin && faults.push(request.url()));
  // Each question is answered with what it suggests.
  page.on('dialog', (dialog) => dialog.accept(dialog.defaultValue()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(link);
  return page;
}

export const linkTo = ({ url, daemon }) => `${url}/#token=${daemon.tokens.find(({ role }) => role === 'admin').secret}`;

export const textOf = (page, selector) => expect.poll(() => page.locator(selector).innerText(), { interval: 200 });

export const press = (page, name) => page.getByRole('button', { name, exact: true }).click();

export async function upload(page, name, content) {
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), press(page, 'Upload a model…')]);
  await chooser.setFiles({ name, mimeType: 'application/json', buffer: Buffer.from(content) });
}

/** Set JEWEL_SCREENSHOTS to a folder to keep them. */
export async function screenshot(page, name) {
  const folder = process.env.JEWEL_SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}
