// Usage: node devtools.mjs TIMELINES
// Loads traces and flights in Chromium's Performance panel. TIMELINES is the workspace's program of that name.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { launch } from './browser.mjs';

// DevTools is part of the browser, so this needs no network.
const browser = await launch('--host-resolver-rules=MAP * ~NOTFOUND');
after(() => browser.close());

async function openPanel() {
  const page = await browser.newPage();
  await page.setViewport({ width: 1400, height: 900 });
  await page.goto('devtools://devtools/bundled/devtools_app.html?panel=timeline');
  await page.waitForSelector('>>> .panel.timeline', { timeout: 120_000 });
  return page;
}

function timelinesWith(names) {
  const directory = mkdtempSync(join(tmpdir(), 'timelines-'));
  try {
    execFileSync(process.argv[2], [directory], { input: names.map((name) => `${name}\n`).join('') });
    return ['trace', 'flight'].map((kind) => [kind, readFileSync(join(directory, `${kind}.json`), 'utf8')]);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** Loads `text` as the panel's upload button does. Gives its error, or the titles of the chart's entries. */
async function load(text) {
  const page = await openPanel();
  const outcome = await page.evaluate(async (text) => {
    const { TimelinePanel } = await import('./panels/timeline/timeline.js');
    const panel = TimelinePanel.TimelinePanel.instance();
    const completed = panel.once('RecordingCompleted');
    await panel.loadFromFile(new File([text], 'timeline.json'));
    const silence = new Promise((resolve) => setTimeout(resolve, 120_000, { errorText: 'it never loaded' }));
    const { errorText } = await Promise.race([completed, silence]);
    if (errorText) return { errorText };
    const chart = panel.getFlameChart().getMainDataProvider();
    return { titles: Array.from(chart.timelineData().entryLevels, (_, index) => chart.entryTitle(index)) };
  }, text);
  await page.close();
  return outcome;
}

/** Every short string in DevTools' trace engine, and what every JavaScript object has as a key. */
async function namesThatDevToolsMayKnow() {
  const page = await openPanel();
  const source = await page.evaluate(async () => {
    const files = ['types/types', 'handlers/handlers', 'helpers/helpers', 'trace'];
    const texts = files.map(async (file) => (await fetch(`./models/trace/${file}.js`)).text());
    return (await Promise.all(texts)).join('\n');
  });
  await page.close();
  const literals = Array.from(source.matchAll(/"([A-Za-z][\w.: -]{1,70})"/g), (match) => match[1]);
  assert.ok(literals.includes('Paint') && literals.includes('navigationStart'), 'the engine has moved');
  return [...new Set([...literals, ...Object.getOwnPropertyNames(Object.prototype), 'enhancedTraceVersion'])];
}

for (const [kind, text] of timelinesWith(['parse'])) {
  test(`the ${kind} of an app that paints`, async () => {
    const { errorText, titles } = await load(text);
    assert.equal(errorText, undefined);
    for (const title of ['Update the rendering', 'Paint', 'parse']) assert.ok(titles.includes(title), title);
  });
}

test('an event that DevTools takes for its own fails this check', async () => {
  const [[, text]] = timelinesWith(['parse']);
  assert.match((await load(text.replaceAll('"parse"', '"Paint"'))).errorText, /undefined/);
});

test('every name loads and is shown', async () => {
  const names = await namesThatDevToolsMayKnow();
  for (const [kind, text] of timelinesWith(names)) {
    const { errorText, titles } = await load(text);
    assert.equal(errorText, undefined, kind);
    const shown = new Set(titles);
    assert.deepEqual(names.filter((name) => !shown.has(name) && !shown.has(`${name} (span)`)), [], kind);
  }
});
