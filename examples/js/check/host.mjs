// Runs the host binary, and compares what it prints.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

// Only so that a host that hangs fails the check.
const PATIENCE_MS = 300_000;

export class Host {
  constructor(binary, folder) {
    Object.assign(this, { binary, folder });
  }

  // `files` maps names to contents, and they are written to the working directory first.
  run(words, files = {}) {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(this.folder, name), text);
    const options = { cwd: this.folder, encoding: 'utf8', timeout: PATIENCE_MS };
    const { error, status, stdout, stderr } = spawnSync(this.binary, words, options);
    if (error) throw error;
    return { status, stdout, stderr };
  }
}

export const linesOf = (text) => text.split(/\r?\n/).slice(0, -1);

export function firstDifference(actual, expected) {
  for (let index = 0; index < Math.max(actual.length, expected.length); index++) {
    if (actual[index] !== expected[index]) {
      return `line ${index + 1} is ${actual[index] ?? 'missing'}\nand should be ${expected[index] ?? 'missing'}`;
    }
  }
}

export const failureOf = ({ status, stderr }) => (status === 0 ? undefined : `exit status ${status}\n${stderr}`);
