// Node's `process`: ticks, the standard streams, and the events that decide how it ends.

const { describe, toText } = host;

const nodeError = (Type, code, message) => Object.assign(new Type(message), { code });

function requireFunction(value, name = 'callback') {
  if (typeof value === 'function') return value;
  throw nodeError(TypeError, 'ERR_INVALID_ARG_TYPE', `The "${name}" argument must be of type function`);
}

const EVENTS = ['exit', 'uncaughtException', 'unhandledRejection', 'rejectionHandled'];
const listeners = new Map(EVENTS.map((name) => [name, []]));

function listenersOf(name) {
  if (listeners.has(name)) return listeners.get(name);
  throw new TypeError(`process has no '${String(name)}' event here, only ${EVENTS.join(', ')}`);
}

function listen(name, callback, once) {
  listenersOf(name).push({ callback: requireFunction(callback, 'listener'), once });
  return process;
}

// Returns whether anyone was listening.
function emit(name, ...values) {
  const current = listenersOf(name);
  listeners.set(name, current.filter(({ once }) => !once));
  for (const { callback } of current) Reflect.apply(callback, process, values);
  return current.length > 0;
}

let isExiting = false;
function finish() {
  if (!isExiting) {
    isExiting = true;
    emit('exit', process.exitCode ?? 0);
  }
  return process.exitCode | 0;
}

function exit(code = process.exitCode) {
  process.exitCode = code;
  native.exit(finish());
}

const stream = (write) => ({ write(text) { write(toText(text)); return true; } });

const process = {
  exitCode: undefined,
  stdout: stream(native.writeOutput),
  stderr: stream(native.writeError),
  exit,
  nextTick(callback, ...extra) {
    requireFunction(callback);
    if (!isExiting) native.nextTick(() => callback(...extra));
  },
  on: (name, callback) => listen(name, callback, false),
  once: (name, callback) => listen(name, callback, true),
  off(name, callback) {
    const index = listenersOf(name).findLastIndex((listener) => listener.callback === callback);
    if (index >= 0) listenersOf(name).splice(index, 1);
    return process;
  },
};

function print(error, trace) {
  native.writeError(`Uncaught ${describe(error, trace).text}\n`);
}

function reportException(error, trace, origin = 'uncaughtException') {
  try {
    if (emit('uncaughtException', error, origin)) return;
  } catch (second) {
    print(second);
    // Node's status for a handler that fails in its turn.
    native.exit(7);
  }
  print(error, trace);
  exit(1);
}

native.onRejections(
  (promise, reason) => emit('unhandledRejection', reason, promise) || reportException(reason, undefined, 'unhandledRejection'),
  (promise) => emit('rejectionHandled', promise),
);

Object.assign(globalThis, { global: globalThis, process });

Object.assign(host, {
  finish, nodeError, reportException, requireFunction,
  beginFile: (__filename, __dirname) => Object.assign(globalThis, { __filename, __dirname }),
  waitsForSignalTimeouts: false,
});
