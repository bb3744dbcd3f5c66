// What a compiled scenario expects of its host. `play` prints each one's log as a line of JSON.

const HOUR = 3_600_000;
const isNode = typeof process === 'object';

let N, lines, agenda, listeners;

const log = (line) => { lines.push(line); };
const spin = frameloop.advance;
// The recorder needs these two to tell when a real engine has gone quiet.
const step = () => {};
const due = () => {};

function listen(target, type, listener, options) {
  target.addEventListener(type, listener, { ...options, signal: listeners.signal });
  return () => target.removeEventListener(type, listener, options);
}
const unlisten = (remove) => remove();
const eventValue = (event) => String(event.reason ?? '');

function message(handler) {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = handler;
  port2.postMessage('');
}

if (isNode) process.on('unhandledRejection', () => {});
else addEventListener('unhandledrejection', (event) => event.preventDefault());

// A message has no timer nesting. After an immediate, as after Node's main script, come the timers.
const startAfresh = isNode ? setImmediate : message;

async function play(scenarios) {
  for (const run of scenarios) {
    [N, lines, agenda, listeners] = [{ window: globalThis }, [], [{ run }], new AbortController()];
    for (const item of agenda) {
      startAfresh(item.run);
      await new Promise((resolve) => setTimeout(resolve, HOUR));
    }
    listeners.abort();
    console.log(JSON.stringify(lines));
  }
}
