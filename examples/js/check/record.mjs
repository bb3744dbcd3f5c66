// Records what each script prints in the installed Chromium or Node.
//
//   npm install --prefix tests/conformance/tools && node examples/js/check/record.mjs
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { SCRIPTS } from './recordings.mjs';

// A page cannot say that it has nothing left to do, so this much silence stands for that.
const QUIET_MS = 5000;

const require = createRequire(new URL('../../../tests/conformance/tools/', import.meta.url));
const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
const browser = await require('playwright-core').chromium.launch({ executablePath, args: ['--disable-gpu'] });

async function inChromium(path) {
  const page = await browser.newPage();
  let output = '';
  page.on('console', (message) => { if (message.type() === 'log') output += `${message.text()}\n`; });
  page.on('pageerror', (error) => { output += `Uncaught ${error}\n`; });
  // A new page is slow to draw its first frames.
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestIdleCallback(resolve))));
  await page.addScriptTag({ path });
  for (let seen; seen !== output; await sleep(QUIET_MS)) seen = output;
  await page.close();
  return output;
}

const inNode = (path) => execFileSync(process.execPath, ['--no-warnings', path]);

for (const { path, recording, isNode } of SCRIPTS) writeFileSync(recording, isNode ? inNode(path) : await inChromium(path));
console.log(`Recorded with Chromium ${browser.version()} and Node ${process.versions.node}`);
await browser.close();
