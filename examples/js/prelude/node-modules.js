// `require`, for the few built-in modules that there are.

const { nodeError, requireFunction, timers, toText } = host;

function requireUtf8(encoding) {
  if (!/^utf-?8$/i.test(encoding)) throw nodeError(TypeError, 'ERR_UNKNOWN_ENCODING', `Unknown encoding: ${encoding}`);
}

class Buffer extends Uint8Array {
  toString(encoding = 'utf8') {
    requireUtf8(encoding);
    return new TextDecoder('utf-8', { ignoreBOM: true }).decode(this);
  }
}

function operate(operation, path, callback, convert) {
  requireFunction(callback, 'cb');
  if (typeof path !== 'string') {
    throw nodeError(TypeError, 'ERR_INVALID_ARG_TYPE', 'The "path" argument must be of type string');
  }
  operation(
    path,
    (value) => callback(null, convert(value)),
    ({ code, message }) => callback(Object.assign(nodeError(Error, code, `${code}: ${message}`), { path })),
  );
}

function readFile(path, options, callback = options) {
  const encoding = typeof options === 'string' ? options : options?.encoding;
  if (encoding) requireUtf8(encoding);
  operate(native.readFile, path, callback, ({ buffer }) => (encoding ? new Buffer(buffer).toString() : new Buffer(buffer)));
}

function stat(path, options, callback = options) {
  operate(native.stat, path, callback, ({ size, file, directory }) => ({
    size, isFile: () => file, isDirectory: () => directory,
  }));
}

function writeSync(descriptor, text) {
  const write = { 1: native.writeOutput, 2: native.writeError }[descriptor];
  if (!write) throw nodeError(Error, 'EBADF', `EBADF: only descriptors 1 and 2 are open, not ${descriptor}`);
  write(text = toText(text));
  return new TextEncoder().encode(text).length;
}

const promised = (operation) => (path, options) => new Promise((resolve, reject) => {
  operation(path, options, (error, value) => (error ? reject(error) : resolve(value)));
});
const promises = { readFile: promised(readFile), stat: promised(stat) };

const MODULES = new Map(Object.entries({
  fs: { readFile, stat, writeSync, promises },
  'fs/promises': promises,
  perf_hooks: { performance },
  process,
  timers,
}));

globalThis.require = function require(name) {
  const found = MODULES.get(toText(name).replace(/^node:/, ''));
  if (found) return found;
  throw nodeError(Error, 'MODULE_NOT_FOUND', `Cannot find module '${name}': this host has ${[...MODULES.keys()].join(', ')}`);
};
