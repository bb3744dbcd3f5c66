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

/** `serve` is the path of the workspace's program of that name. */
export async function open(serve, ...options) {
  const server = spawn(serve, ['127.0.0.1:0', ...options], { stdio: ['ignore', 'pipe', 'inherit'] });
  process.on('exit', () => server.kill());
  const { value: line } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
  if (!line) throw new Error('the server did not start');
  const browser = await launch();
  const close = async () => {
    await browser.close();
    server.kill();
  };
  return { browser, url: line.replace('open ', ''), close };
}
