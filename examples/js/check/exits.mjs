// The command line, on the real clock: what it prints and its exit status, mostly when things go wrong.
import { firstDifference, linesOf } from './host.mjs';

const LATER = 'setTimeout(() => console.log("later"));';
const THROW = 'throw new TypeError("boom");';

// `sources` become a.js, b.js and so on. Standard error must match `stderr`, or else be empty.
const CASES = [
  { name: 'no file', sources: [], status: 2, stderr: /FILE\.js/ },
  { name: 'a missing file', sources: [LATER], more: ['gone.js'], status: 1, stderr: /cannot read gone\.js/ },
  { name: 'a syntax error', sources: [LATER, '\nlet = = 1'], status: 1, stderr: /b\.js: SyntaxError.*line 2/ },
  { name: 'a byte order mark, a #! line and CRLF', sources: ['\ufeff#!/bin/js\r\nconsole.log(1)\r\n'], stdout: ['1'] },
  {
    name: 'files share a realm and a task',
    sources: ['let n = 1; queueMicrotask(() => console.log(n));', 'n++;'],
    stdout: ['2'],
  },
  {
    name: 'a page goes on after an exception',
    sources: [`${LATER}\n${THROW}`, 'console.log("next file")'],
    status: 1, stdout: ['next file', 'later'], stderr: /^Uncaught TypeError: boom\n.*a\.js:2/,
  },
  { name: 'a thrown string has a place', sources: ['throw "text"'], status: 1, stderr: /^Uncaught text\n.*a\.js/ },
  { name: 'a handled error', sources: [`onerror = () => true; ${THROW}`] },
  {
    name: 'an error listener that throws',
    sources: [`onerror = () => { throw "again"; }; ${THROW}`],
    status: 1, stderr: /Uncaught again[^]*Uncaught TypeError: boom/,
  },
  {
    name: 'an unhandled rejection',
    sources: [`Promise.reject(new Error("no")); ${LATER}`],
    status: 1, stdout: ['later'], stderr: /^Uncaught \(in promise\) Error: no/,
  },
  {
    name: 'endless recursion',
    sources: [`${LATER} (function f() { [0].forEach(f); })();`],
    status: 1, stdout: ['later'], stderr: /^Uncaught RangeError/,
  },
  {
    name: 'endless recursion through a listener',
    sources: [`const send = () => dispatchEvent(new Event("x")); addEventListener("x", send); send(); ${LATER}`],
    status: 1, stdout: ['later'], stderr: /^Uncaught RangeError/,
  },
  {
    name: 'a page waits for a signal to time out',
    sources: ['AbortSignal.timeout(20).onabort = () => console.log("timed out");'],
    stdout: ['timed out'],
  },
  {
    name: 'import()',
    sources: ['import("./b.js").then(() => console.log("imported"))', 'console.log(typeof this)'],
    stdout: ['object', 'undefined', 'imported'],
  },
  {
    name: 'Node stops at an exception',
    flags: ['--node'],
    sources: [`process.on("exit", (code) => console.log(code)); ${LATER} ${THROW}`],
    status: 1, stdout: ['1'], stderr: /^Uncaught TypeError: boom/,
  },
  {
    name: 'Node stops at an unhandled rejection',
    flags: ['--node'],
    sources: [`Promise.reject(new Error("no")); ${LATER}`],
    status: 1, stderr: /^Uncaught Error: no/,
  },
  { name: 'process.exit', flags: ['--node'], sources: [`${LATER} process.exit(3);`], status: 3 },
  { name: 'process.exitCode', flags: ['--node'], sources: [`${LATER} process.exitCode = 4;`], status: 4, stdout: ['later'] },
  {
    name: 'virtual time moves Date too',
    flags: ['--virtual-time'],
    sources: ['const then = Date.now(); setTimeout(() => console.log(performance.now(), Date.now() - then), 864e5);'],
    stdout: ['86400000 86400000'],
  },
];

export function* checkExits(host) {
  for (const { name, flags = [], sources, more = [], status = 0, stdout = [], stderr = /^$/ } of CASES) {
    const files = Object.fromEntries(sources.map((text, index) => [`${'abc'[index]}.js`, text]));
    const run = host.run([...flags, ...Object.keys(files), ...more], files);
    const problems = [
      run.status !== status && `the exit status is ${run.status}, not ${status}`,
      firstDifference(linesOf(run.stdout), stdout),
      !stderr.test(run.stderr) && `standard error does not match ${stderr}:\n${run.stderr}`,
    ];
    yield { group: 'command line', name, problem: problems.filter(Boolean).join('\n') };
  }
}
