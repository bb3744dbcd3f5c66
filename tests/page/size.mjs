// Usage: node size.mjs SERVE
// Prints what frameloop adds to a library of one async export, and fails if that is too much.

import { gzipSync } from 'node:zlib';
import { serve, shipped } from './browser.mjs';

const MOST_BYTES = 50_000;

/** Leaves out the custom sections, which hold the functions' names, as `strip = true` does. */
function strip(wasm) {
  const kept = [wasm.subarray(0, 8)];
  for (let start = 8; start < wasm.length; ) {
    let [end, size, shift] = [start + 1, 0, 0];
    do {
      size |= (wasm[end] & 0x7f) << shift;
      shift += 7;
    } while (wasm[end++] & 0x80);
    if (wasm[start] !== 0) kept.push(wasm.subarray(start, end + size));
    start = end + size;
  }
  return Buffer.concat(kept);
}

/** The gzipped bytes of the wasm and its JavaScript, with the names and without them. */
async function weigh(example) {
  const { url, stop } = await serve(process.argv[2], ...shipped(example));
  const get = async (file) => Buffer.from(await (await fetch(new URL(file, url))).arrayBuffer());
  const [wasm, script] = [await get('page_bg.wasm'), await get('page.js')];
  stop();
  return [wasm, strip(wasm)].map((bytes) => gzipSync(bytes, { level: 9 }).length + gzipSync(script, { level: 9 }).length);
}

const [without, withOurs] = [await weigh('size_without'), await weigh('size_with')];
const [, stripped] = ['with function names', 'stripped'].map((build, index) => {
  const added = withOurs[index] - without[index];
  console.log(`${build}, gzipped: ${without[index]} bytes without frameloop, ${withOurs[index]} with it, ${added} added`);
  return added;
});
if (stripped > MOST_BYTES) {
  console.error(`frameloop may add at most ${MOST_BYTES} bytes to the stripped build`);
  process.exitCode = 1;
}
