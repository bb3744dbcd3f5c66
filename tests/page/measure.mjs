// Usage: node measure.mjs SERVE [SCREENSHOT]
// Compares frameloop with yielding by hand, and prints the table of docs/performance.md.
// With SCREENSHOT, it saves a picture of the `page` example instead.

import { open, shipped } from './browser.mjs';

const [serve, screenshot] = process.argv.slice(2);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
const { browser, url, close } = await open(serve, ...(screenshot ? [] : shipped('exports')));

/** A page in which `job(isUrgent, steps)` does steps of 200 µs, and yields in the way that `mode` names. */
async function load(mode) {
  const page = await browser.newPage();
  await page.goto(new URL('page.js', url).href);
  await page.setContent('<input autofocus><p id="echo">');
  await page.evaluate(async (mode) => {
    globalThis.lib = await import('./page.js');
    await lib.default();
    const [{ port1, port2 }, waiting] = [new MessageChannel(), []];
    port1.onmessage = () => waiting.shift()();
    // The work must end by itself, since `scheduler.yield` also goes ahead of this script's calls.
    const byHand = (pause) => (isUrgent, steps) =>
      lib.plain_job(() => (globalThis.result ? new Promise(() => {}) : pause(isUrgent)), steps);
    globalThis.job = {
      frameloop: (isUrgent, steps) => lib.job(isUrgent ? 'UserBlocking' : 'Background', steps),
      '`MessageChannel`': byHand(() => new Promise((resolve) => (waiting.push(resolve), port2.postMessage(0)))),
      '`scheduler.yield`': byHand(() => scheduler.yield()),
      '`scheduler.postTask`, with priorities': byHand((isUrgent) =>
        scheduler.postTask(() => {}, { priority: isUrgent ? 'user-blocking' : 'background' })),
    }[mode];
  }, mode);
  return page;
}

async function typeBesideWork(mode) {
  const page = await load(mode);
  await page.evaluate(() => {
    const pressed = [];
    Object.assign(globalThis, { waits: [], frameCount: 0, started: performance.now() });
    addEventListener('keydown', ({ timeStamp }) => pressed.push(timeStamp));
    requestAnimationFrame(function draw() {
      echo.textContent = `${waits.length} keys, ${++frameCount} frames`;
      for (const time of pressed.splice(0)) waits.push(performance.now() - time);
      if (waits.length < 50) return requestAnimationFrame(draw);
      globalThis.result = [waits, (performance.now() - started) / 1000, frameCount, lib.steps_done()];
    });
    job(false, 100_000);
  });
  const keys = [];
  // On a fixed schedule, so that a stall counts against every key within it.
  for (let key = 0; key < 50; key++) {
    keys.push(page.keyboard.press('k'));
    await pause(100);
  }
  await Promise.all(keys);
  await page.waitForFunction(() => globalThis.result);
  const [waits, seconds, frames, steps] = await page.evaluate(() => result);
  await page.close();
  return [`${median(waits).toFixed(0)} ms`, Math.round(frames / seconds), Math.round(steps / seconds)];
}

async function callAmongOthers(mode) {
  const runs = [];
  for (let run = 0; run < 3; run++) {
    const page = await load(mode);
    runs.push(await page.evaluate(async () => {
      for (let call = 0; call < 100; call++) job(false, 200);
      // A timer would not do, since `scheduler.yield` goes ahead of timers.
      await new Promise(requestAnimationFrame);
      const [start, before] = [performance.now(), lib.steps_done()];
      await job(true, 50);
      return (globalThis.result = [performance.now() - start, lib.steps_done() - before - 50]);
    }));
    await page.close();
  }
  return [`${median(runs.map(([time]) => time)).toFixed(0)} ms`, median(runs.map(([, steps]) => steps))];
}

async function costOfChecks() {
  const page = await load('frameloop');
  return page.evaluate(async () => {
    const best = [Infinity, Infinity];
    for (let run = 0; run < 20; run++) {
      const start = performance.now();
      await lib.search(2_000_000, run % 2 === 1);
      best[run % 2] = Math.min(best[run % 2], performance.now() - start);
    }
    return `${(best[1] / best[0]).toFixed(2)} times as long (${best[1].toFixed(0)} ms against ${best[0].toFixed(0)} ms)`;
  });
}

if (screenshot) {
  const page = await browser.newPage();
  await page.setViewport({ width: 760, height: 380 });
  await page.goto(url);
  await page.waitForFunction(() => summary.textContent.includes('frameloop'));
  await page.type('#field', 'typing '.repeat(7), { delay: 100 });
  await page.screenshot({ path: screenshot });
} else {
  console.log('| The work yields through | Key, median | Frames a second | Steps a second | Urgent call | Other steps before it ends |');
  console.log('|---|--:|--:|--:|--:|--:|');
  for (const mode of ['frameloop', '`MessageChannel`', '`scheduler.yield`', '`scheduler.postTask`, with priorities']) {
    console.log(`| ${[mode, ...(await typeBesideWork(mode)), ...(await callAmongOthers(mode))].join(' | ')} |`);
  }
  console.log(`\nWith \`yield_if_needed\` after each of 2,000,000 items, a search takes ${await costOfChecks()}.`);
}
await close();
