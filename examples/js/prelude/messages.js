// MessageChannel and its ports.

const {
  DOMException, EventTarget, INTERNAL, defineEvent, defineHandler, defineInterface, forbidConstruction, hiddenState,
  isObject, optional, requireArguments, sendTrusted, toDictionary, toSequence, toText,
} = host;
const { structuredClone } = globalThis;

const Port = hiddenState('MessagePort');
const Channel = hiddenState('MessageChannel');

function toPort(value) {
  Port.of(value);
  return value;
}

const MessageEvent = defineEvent('MessageEvent', {
  // In the dictionary `undefined` means null, so a message that is `undefined` travels as INTERNAL.
  data: (value) => (value === INTERNAL ? undefined : value ?? null),
  origin: (value) => optional(value, toText, ''),
  lastEventId: (value) => optional(value, toText, ''),
  source: (value) => value ?? null,
  ports: (value = []) => Object.freeze(toSequence(value, toPort, 'MessageEvent')),
});

// The second argument of postMessage is the list itself, or has it as `transfer`.
function toTransferList(options) {
  const isList = isObject(options) && options[Symbol.iterator] !== undefined;
  const { transfer = [] } = isList ? { transfer: options } : toDictionary(options, 'postMessage');
  return toSequence(transfer, (item) => item, 'postMessage');
}

function clone(message, transfer) {
  try {
    return structuredClone(message, { transfer });
  } catch (error) {
    // Boa has no DOMException, and names it in the message.
    const [, why] = /^DataCloneError: (.*)/.exec(error?.message) ?? [];
    throw why ? new DOMException(why, 'DataCloneError') : error;
  }
}

function start(port) {
  native.startPort(Port.of(port), (message) => sendTrusted(port, new MessageEvent('message', message), native.dispatchAsHost));
}

class MessagePort extends EventTarget {
  constructor(key = undefined, handle) {
    forbidConstruction(key);
    super();
    Port.attach(this, handle);
  }

  postMessage(message, options = undefined) {
    const handle = Port.of(this);
    requireArguments(1, arguments, 'postMessage');
    const transfer = toTransferList(options);
    if (transfer.includes(this)) throw new DOMException('A port cannot transfer itself.', 'DataCloneError');
    // With one realm, a transferred port has nowhere to move to, and arrives as the same object.
    const ports = transfer.filter(Port.has);
    const data = clone(message, transfer.filter((item) => !Port.has(item)));
    native.postMessage(handle, { data: data === undefined ? INTERNAL : data, ports });
  }

  start() { start(this); }
  close() { native.closePort(Port.of(this)); }
}
defineHandler(MessagePort.prototype, 'message', { check: Port.of, afterSet: start });
defineHandler(MessagePort.prototype, 'messageerror', { check: Port.of });
defineInterface(MessagePort);

class MessageChannel {
  constructor() { Channel.attach(this, native.newChannel().map((handle) => new MessagePort(INTERNAL, handle))); }
  get port1() { return Channel.of(this)[0]; }
  get port2() { return Channel.of(this)[1]; }
}
defineInterface(MessageChannel);
