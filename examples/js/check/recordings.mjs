// The scripts that have an output recorded beside them.
import { readFileSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { failureOf, firstDifference, linesOf } from './host.mjs';

export const SCRIPTS = ['../scripts', 'recorded']
  .map((folder) => fileURLToPath(new URL(folder, import.meta.url)))
  .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
  .filter((path) => path.endsWith('.js'))
  .map((path) => ({ path, recording: path.replace(/\.js$/, '.txt'), isNode: path.endsWith('.node.js') }));

export function* checkRecordings(host) {
  for (const { path, recording, isNode } of SCRIPTS) {
    const run = host.run([...(isNode ? ['--node'] : []), '--virtual-time', path]);
    const problem = failureOf(run) ?? firstDifference(linesOf(run.stdout), linesOf(readFileSync(recording, 'utf8')));
    yield { group: 'recorded scripts', name: basename(path), problem };
  }
}
