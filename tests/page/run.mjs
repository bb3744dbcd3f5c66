// Usage: node run.mjs SERVE
// Replays every recording in the wasm build, and tests the page's own back end, in Chromium.

import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { after, test } from 'node:test';
import { open } from './browser.mjs';

const { browser, url, close } = await open(process.argv[2], '--package', 'frameloop-page-tests', '--example', 'checks');
after(close);

const ORDER = ['microtask', 'Control', 'Input', 'UserBlocking', 'UserVisible', 'Background', 'Idle'];

/** A page with the module loaded, which counts what is asked of it. */
async function load() {
  const page = await browser.newPage();
  await page.goto(url);
  await page.evaluate(async () => {
    globalThis.asked = { setTimeout: 0, requestAnimationFrame: 0, postMessage: 0 };
    for (const name of Object.keys(asked)) {
      const owner = name === 'postMessage' ? MessagePort.prototype : globalThis;
      const original = owner[name];
      owner[name] = function (...values) {
        asked[name]++;
        return original.apply(this, values);
      };
    }
    globalThis.outcome = new Promise((resolve) => (globalThis.report = (json) => resolve(JSON.parse(json))));
    globalThis.cues = [];
    globalThis.cue = () => new Promise((resolve) => cues.push(resolve));
    globalThis.complaint = new Promise((resolve) => (console.error = resolve));
    globalThis.checks = await import('./page.js');
    await checks.default();
  });
  return page;
}

const start = (page, name) => page.evaluate((name) => checks.start(name), name);
const outcome = (page) => page.evaluate(() => outcome);
const until = (page, condition) => page.waitForFunction(condition, { polling: 20 });

async function run(name) {
  const page = await load();
  await start(page, name);
  return [await outcome(page), await page.evaluate(() => asked)];
}

const recordings = new URL('../conformance/', import.meta.url);
for (const file of readdirSync(recordings).filter((name) => name.endsWith('.jsonl'))) {
  test(`the recordings in ${file}`, async () => {
    const text = readFileSync(new URL(file, recordings), 'utf8');
    const expected = text.trim().split('\n').map((line) => JSON.parse(line).expected);
    const logs = await (await load()).evaluate((text) => checks.replay(text), text);
    assert.deepEqual(JSON.parse(logs), expected);
  });
}

test('priorities keep their order, with no timer to clamp them', async () => {
  const [order, asked] = await run('order');
  assert.deepEqual([order, asked.setTimeout], [ORDER, 0]);
});

test('no timer is early, and the loop sleeps between them', async () => {
  const [{ early }, asked] = await run('timers');
  assert.equal(early, 0);
  assert.ok(asked.setTimeout > 0 && asked.postMessage < 200, JSON.stringify(asked));
});

test("each frame is one of the page's", async () => {
  const [frames, asked] = await run('frames');
  assert.deepEqual([frames, asked.requestAnimationFrame, asked.setTimeout], [10, 10, 0]);
});

test('an idle loop schedules nothing, and a promise wakes it', async () => {
  const page = await load();
  await start(page, 'rest');
  await until(page, () => cues.length);
  const count = () => page.evaluate(() => JSON.stringify(asked));
  const before = await count();
  await new Promise((resolve) => setTimeout(resolve, 300));
  assert.equal(await count(), before);
  await page.evaluate(() => cues[0]('awake'));
  assert.equal(await outcome(page), 'awake');
});

test('a key, frames and timers get through endless work', async () => {
  const page = await load();
  await start(page, 'busy');
  await until(page, () => cues.length);
  await page.evaluate(() => addEventListener('keydown', ({ key }) => cues[0](key)));
  await page.keyboard.press('k');
  assert.deepEqual(await outcome(page), ['k', 10, { early: 0 }]);
});

test('a hidden page has no frames until it shows', async () => {
  const page = await load();
  await start(page, 'hiding');
  await until(page, () => cues.length === 1);
  await (await browser.newPage()).bringToFront();
  await until(page, () => document.hidden);
  await page.evaluate(() => cues[0]());
  await until(page, () => cues.length === 2);
  await page.bringToFront();
  await page.evaluate(() => cues[1]());
  assert.deepEqual(await outcome(page), ['Hidden', 'drawn while hidden: false', 'Visible']);
});

test('a web worker has the same order, frames and timers', async () => {
  const page = await load();
  const inWorker = (name) => page.evaluate((name) => {
    const source = `import * as checks from '${location.href}page.js';
      self.report = (json) => postMessage(JSON.parse(json));
      await checks.default();
      checks.start('${name}');`;
    const worker = new Worker(URL.createObjectURL(new Blob([source], { type: 'text/javascript' })), { type: 'module' });
    return new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data)));
  }, name);
  assert.deepEqual([await inWorker('order'), await inWorker('frames'), await inWorker('timers')], [ORDER, 10, { early: 0 }]);
});

test('what a page cannot do is refused in words', async () => {
  assert.match((await run('refusal'))[0], /no threads and no files/);
  for (const [action, words] of [
    [() => checks.block(), /a page cannot block/],
    [() => checks.start('failure'), /main ended with Err\("as asked"\)/],
    [() => checks.start('nothing'), /no check called nothing/],
  ]) {
    const page = await load();
    await page.evaluate(action).catch(() => {});
    assert.match(await page.evaluate(() => complaint), words);
  }
});

test("idle work is offered a whole period, and main is known by its caller's line", async () => {
  assert.ok((await run('idle'))[0] > 10);
  assert.equal((await run('origin'))[0], true);
});

test("JavaScript's exception in main ends main, which drops its loop", async () => {
  const page = await load();
  await start(page, 'exception');
  assert.match(await page.evaluate(() => complaint), /checks.rs.*SyntaxError/);
  assert.equal(await page.evaluate(() => checks.is_open_for_work()), false);
  await start(page, 'order');
  assert.deepEqual(await outcome(page), ORDER);
});
