// Usage: node measure.mjs SERVE [SCREENSHOT]
// Types into the `page` example for five seconds in each mode, and prints what a user would see.

import { open } from './browser.mjs';

const [serve, screenshot] = process.argv.slice(2);
const { browser, url, close } = await open(serve);
const page = await browser.newPage();
await page.setViewport({ width: 760, height: 380 });
await page.goto(url);
await page.evaluate(() => {
  // From each key's arrival in the browser until Rust has drawn it.
  const pressed = [];
  let shown = 0;
  globalThis.waits = [];
  addEventListener('keydown', ({ timeStamp }) => pressed.push(timeStamp));
  const note = () => {
    while (shown < echo.textContent.length) waits.push(performance.now() - pressed[shown++]);
  };
  new MutationObserver(note).observe(echo, { childList: true });
});

for (const mode of ['frameloop', 'spawn_local']) {
  await page.waitForFunction((mode) => summary.textContent.includes(mode), {}, mode);
  await page.focus('#field');
  const counts = () => page.evaluate(() => [performance.now(), ...summary.textContent.match(/\d+/g).map(Number)]);
  const [before, keys] = [await counts(), []];
  // On a fixed schedule, so that a stall counts against every key within it.
  for (let key = 0; key < 50; key++) {
    keys.push(page.keyboard.press('typing '[key % 7]));
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  await Promise.all(keys);
  await page.waitForFunction(() => waits.length >= 50);
  const [elapsed, frames, , steps] = (await counts()).map((value, index) => value - before[index]);
  const waits = (await page.evaluate(() => waits.splice(0))).sort((a, b) => a - b);
  const aSecond = (count) => Math.round((1000 * count) / elapsed);
  console.log(
    `${mode}: key to frame ${waits[25].toFixed(0)} ms median, ${waits.at(-1).toFixed(0)} ms longest;`,
    `${aSecond(frames)} frames and ${aSecond(steps)} steps a second`,
  );
  if (screenshot && mode === 'frameloop') await page.screenshot({ path: screenshot });
  await page.click('#switch');
}
await close();
