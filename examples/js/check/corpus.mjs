// The conformance scenarios, compiled to JavaScript by the tools that recorded them.
//
// The engine is slow to start in a debug build, so a family's scenarios share one process. They run
// one after another, an hour of virtual time apart.
import { readFileSync } from 'node:fs';
import { compile, walk } from '../../../tests/conformance/tools/compile.mjs';
import { failureOf, firstDifference, linesOf } from './host.mjs';

const FAMILIES = ['microtasks', 'timers', 'scheduler', 'node', 'classics'];
const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');

const NEED_A_DOCUMENT = ['element', 'userClick', 'observer', 'change'];
const fits = ({ script }) => ![...walk(script)].some(({ op }) => NEED_A_DOCUMENT.includes(op));

export function* checkCorpus(host) {
  for (const family of FAMILIES) {
    const all = read(`../../../tests/conformance/${family}.jsonl`).trim().split('\n').map((line) => JSON.parse(line));
    const scenarios = family === 'classics' ? all.filter(fits) : all;
    for (const kind of new Set(scenarios.map((scenario) => scenario.host))) {
      yield* replay(host, family, kind, scenarios.filter((scenario) => scenario.host === kind));
    }
  }
}

function* replay(host, group, kind, scenarios) {
  const functions = scenarios.map(({ script }) => `() => {\n${compile(script)}}`);
  const files = { 'stage.js': read('stage.js'), 'scenarios.js': `play([${functions.join(',\n')}]);` };
  const run = host.run([...(kind === 'node' ? ['--node'] : []), '--virtual-time', ...Object.keys(files)], files);
  const logs = linesOf(run.stdout);
  for (const [index, { name, expected }] of scenarios.entries()) {
    const problem = index in logs ? firstDifference(JSON.parse(logs[index]), expected) : 'it never ended';
    yield { group, name, problem: problem ?? (index === scenarios.length - 1 ? failureOf(run) : undefined) };
  }
}
