// Checks the host against what Chromium and Node printed, and checks how it fails.
//
//   node examples/js/check.mjs target/debug/examples/js
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { checkCorpus } from './check/corpus.mjs';
import { checkExits } from './check/exits.mjs';
import { Host } from './check/host.mjs';
import { checkRecordings } from './check/recordings.mjs';

const [binary] = process.argv.slice(2);
if (!binary || !existsSync(binary)) {
  console.error(binary ? `no host at ${binary}` : 'usage: node check.mjs PATH_OF_THE_JS_EXAMPLE');
  process.exit(2);
}

const folder = mkdtempSync(join(tmpdir(), 'frameloop-js-'));
const host = new Host(resolve(binary), folder);

// Each check yields `{ group, name, problem }`, with no problem if it passed.
const groups = new Map();
try {
  for (const check of [checkRecordings, checkExits, checkCorpus]) {
    for (const { group, name, problem } of check(host)) {
      if (!groups.has(group)) groups.set(group, { passed: 0, all: 0 });
      groups.get(group).all++;
      if (problem) console.log(`FAILED ${group}: ${name}\n${problem.replace(/^/gm, '  ')}`);
      else groups.get(group).passed++;
    }
  }
} finally {
  rmSync(folder, { recursive: true });
}

for (const [group, { passed, all }] of groups) {
  console.log(`${group}: ${passed} of ${all}`);
  if (passed < all) process.exitCode = 1;
}
