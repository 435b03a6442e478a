import { chromium as playwright } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { callAt } from '../../src/cli/client.ts';
import { findProgram } from './skip.ts';

export const chromium = findProgram('chromium') ?? findProgram('chromium-browser') ?? findProgram('google-chrome');

/** These keep Chromium from calling its maker. */
const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

const WAIT_MS_MAX = 90_000;

export const launchBrowser = () => playwright.launch({ executablePath: chromium, args: FLAGS });

export const press = (scope, name) => scope.getByRole('button', { name, exact: true }).click();
export const sees = (scope, text) => scope.getByText(text).first().waitFor();

/** Chromium logs each refused or failed call, though the page deals with it. */
const isFailedCall = (message) =>
  message.text().startsWith('Failed to load resource') && message.location().url.includes('/api/v1/');

/** Gathers what no page may do: log an error, throw, break the security policy, or ask another origin. */
async function watch(context, origin) {
  const faults = [];
  context.on('console', (message) => {
    if (message.type() === 'error' && !isFailedCall(message))
      faults.push(`${message.text()} ${message.location().url}`);
  });
  context.on('weberror', (thrown) => faults.push(thrown.error().stack));
  await context.addInitScript(() =>
    addEventListener('securitypolicyviolation', (event) => console.error(`Policy: ${event.violatedDirective}`)),
  );
  await context.route(
    (url) => url.origin !== origin,
    (route) => {
      faults.push(`A request to ${route.request().url()}`);
      return route.abort();
    },
  );
  return faults;
}

/**
 * Keeps a Chromium for one `describe`. Answers a function that opens a page of a server, signed in with the token `as`,
 * or signed out if that is null. Other options are Playwright's, for a context. A page's faults fail its test.
 */
export function useBrowser() {
  let browser = null;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  return async ({ url, token }, path = '/', { as = token, ...options } = {}) => {
    const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, baseURL: url, ...options });
    context.setDefaultTimeout(WAIT_MS_MAX);
    const faults = await watch(context, new URL(url).origin);
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    const page = await context.newPage();
    const link = as && (await callAt({ url, token: as }, 'createSignInCode', {}));
    await page.goto(link ? `${path}#code=${link.code}` : path);
    return page;
  };
}
