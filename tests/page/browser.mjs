// Serving a wasm build on loopback, and starting Chromium for it.

import { execFileSync, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import puppeteer from 'puppeteer-core';

export function launch(...flags) {
  return puppeteer.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-component-update', '--disable-quic', ...flags, ...(process.getuid?.() === 0 ? ['--no-sandbox'] : [])],
  });
}

/** Builds and serves an example. `program` is the path of the workspace's `serve`. */
export async function serve(program, ...options) {
  const server = spawn(program, ['127.0.0.1:0', ...options], { stdio: ['ignore', 'pipe', 'inherit'] });
  process.on('exit', () => server.kill());
  const { value: line } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
  if (!line) throw new Error('the server did not start');
  return { url: line.replace('open ', ''), stop: () => server.kill() };
}

/** The options that build an example of `tests/page/library` as a library is shipped. */
export const shipped = (example) => ['--package', 'frameloop-page-library', '--profile', 'small', '--example', example];

export async function open(program, ...options) {
  const { url, stop } = await serve(program, ...options);
  const browser = await launch();
  const close = async () => {
    await browser.close();
    stop();
  };
  return { browser, url, close };
}
