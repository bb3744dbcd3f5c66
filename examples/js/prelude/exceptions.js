// DOMException, and putting an uncaught exception into words.

const { defineInterface, hiddenState, isObject, toText } = host;

// In order of legacy code, from 1. Three codes have a constant but no name.
const LEGACY = [
  ['INDEX_SIZE', 'IndexSize'], ['DOMSTRING_SIZE'], ['HIERARCHY_REQUEST', 'HierarchyRequest'],
  ['WRONG_DOCUMENT', 'WrongDocument'], ['INVALID_CHARACTER', 'InvalidCharacter'], ['NO_DATA_ALLOWED'],
  ['NO_MODIFICATION_ALLOWED', 'NoModificationAllowed'], ['NOT_FOUND', 'NotFound'],
  ['NOT_SUPPORTED', 'NotSupported'], ['INUSE_ATTRIBUTE', 'InUseAttribute'], ['INVALID_STATE', 'InvalidState'],
  ['SYNTAX', 'Syntax'], ['INVALID_MODIFICATION', 'InvalidModification'], ['NAMESPACE', 'Namespace'],
  ['INVALID_ACCESS', 'InvalidAccess'], ['VALIDATION'], ['TYPE_MISMATCH', 'TypeMismatch'], ['SECURITY', 'Security'],
  ['NETWORK', 'Network'], ['ABORT', 'Abort'], ['URL_MISMATCH', 'URLMismatch'], ['QUOTA_EXCEEDED', 'QuotaExceeded'],
  ['TIMEOUT', 'Timeout'], ['INVALID_NODE_TYPE', 'InvalidNodeType'], ['DATA_CLONE', 'DataClone'],
];

const Exception = hiddenState('DOMException');

class DOMException {
  constructor(message = '', name = 'Error') {
    const state = { message: toText(message), name: toText(name) };
    // A real error, so that it has a stack.
    return Exception.attach(Reflect.construct(Error, [], new.target), state);
  }
  get name() { return Exception.of(this).name; }
  get message() { return Exception.of(this).message; }
  get code() {
    const { name } = Exception.of(this);
    return LEGACY.findIndex(([, stem]) => stem && `${stem}Error` === name) + 1;
  }
}
Object.setPrototypeOf(DOMException.prototype, Error.prototype);
defineInterface(DOMException, Object.fromEntries(LEGACY.map(([constant], index) => [`${constant}_ERR`, index + 1])));

// Reporting must not call the script's getters, so these go round them.
const ownValue = (object, key) => Object.getOwnPropertyDescriptor(object, key)?.value;
const stackOf = Object.getOwnPropertyDescriptor(Error.prototype, 'stack').get;

function textOf(error, key) {
  for (let holder = error; holder; holder = Object.getPrototypeOf(holder)) {
    const value = ownValue(holder, key);
    if (typeof value === 'string') return value;
  }
}

function summarize(thrown) {
  if (!isObject(thrown)) return String(thrown);
  if (!(thrown instanceof Error)) return native.inspect(thrown);
  const { name, message } = Exception.has(thrown)
    ? Exception.of(thrown)
    : { name: textOf(thrown, 'name'), message: textOf(thrown, 'message') };
  return message ? `${name}: ${message}` : name;
}

// `trace` is the engine's account of where it was thrown, if there is one.
function describe(thrown, trace) {
  const stack = trace ?? (thrown instanceof Error ? Reflect.apply(stackOf, thrown, []) : undefined) ?? '';
  const frames = stack.split('\n').filter((line) => /^ +at /.test(line) && !/\((host:|native)/.test(line));
  const [, filename = '', line = 0, column = 0] = /\((.*):(\d+):(\d+)\)$/m.exec(frames.join('\n')) ?? [];
  const summary = summarize(thrown);
  return { summary, text: [summary, ...frames].join('\n'), filename, lineno: +line, colno: +column };
}

Object.assign(host, { DOMException, describe });
