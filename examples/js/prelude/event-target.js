// EventTarget and the `on...` attributes. Which listeners run, and when, is the runtime's affair.

const {
  DOMException, EventState, cancelEvent, defineInterface, hiddenState, isObject, requireArguments, toText,
} = host;
const { apply } = Reflect;

// The runtime tells events apart by their Rust type, so each type name gets a runtime target of its
// own: `types` maps it to that and to the listeners by number.
const Target = hiddenState('EventTarget');
const makeTarget = (object) => Target.attach(object, { types: new Map(), handlers: new Map() });

let lastNumber = 0;

// Also forgets the listeners that `once` or a signal has removed.
function findListener(target, type, callback, capture) {
  const listeners = Target.of(target).types.get(type)?.listeners ?? [];
  for (const [number, listener] of listeners) {
    if (!native.isListening(listener.handle)) listeners.delete(number);
    else if (listener.callback === callback && listener.capture === capture) return listener;
  }
}

function addListener(target, type, callback, { capture = false, once = false, passive = false, signal } = {}) {
  if (findListener(target, type, callback, capture)) return;
  const { types } = Target.of(target);
  if (!types.has(type)) types.set(type, { handle: native.newTarget(), listeners: new Map() });
  const number = ++lastNumber;
  // At a target that is not a node, Chromium does not put capture listeners first.
  const handle = native.listen(types.get(type).handle, number, once, signal);
  types.get(type).listeners.set(number, { handle, callback, capture, passive });
}

function removeListener(target, type, callback, capture = false) {
  const listener = findListener(target, type, callback, capture);
  if (listener) native.unlisten(listener.handle);
}

function invoke(callback, target, event) {
  if (typeof callback === 'function') return apply(callback, target, [event]);
  const { handleEvent } = callback;
  if (typeof handleEvent !== 'function') throw new TypeError("The listener's handleEvent is not a function");
  apply(handleEvent, callback, [event]);
}

// `through` is `native.dispatch` under a script's call, or `native.dispatchAsHost` straight from the loop, when
// microtasks run between listeners. Returns false if the event was canceled.
function send(target, event, through) {
  const state = EventState.of(event);
  const ofType = Target.of(target).types.get(state.type);
  state.target = state.currentTarget = target;
  if (ofType && !state.stop) {
    through(ofType.handle, (number) => {
      // The last listener's microtasks may have stopped it.
      if (state.stop === 'now') return true;
      const { callback, passive } = ofType.listeners.get(number);
      state.inPassiveListener = passive;
      native.callReporting(() => invoke(callback, target, event));
      state.inPassiveListener = false;
      return state.stop === 'now';
    });
  }
  state.currentTarget = null;
  state.stop = undefined;
  return !state.canceled;
}

function sendTrusted(target, event, through) {
  EventState.of(event).isTrusted = true;
  return send(target, event, through);
}

function toListener(value) {
  if (value === undefined || value === null) return null;
  if (!isObject(value)) throw new TypeError('The listener is neither a function nor an object');
  return value;
}

const toCapture = (options) => !!(isObject(options) ? options.capture : options);

// A bare `addEventListener()` has no `this`, and means the global object.
function receiver(value) {
  Target.of(value ??= globalThis);
  return value;
}

class EventTarget {
  constructor() { makeTarget(this); }

  addEventListener(type, callback, options = undefined) {
    const target = receiver(this);
    requireArguments(2, arguments, 'addEventListener');
    [type, callback] = [toText(type), toListener(callback)];
    const flat = { capture: toCapture(options) };
    if (isObject(options)) {
      const { once, passive, signal } = options;
      Object.assign(flat, { once: !!once, passive: !!passive });
      if (signal !== undefined) flat.signal = host.Signal.of(signal);
    }
    if (callback) addListener(target, type, callback, flat);
  }

  removeEventListener(type, callback, options = undefined) {
    const target = receiver(this);
    requireArguments(2, arguments, 'removeEventListener');
    removeListener(target, toText(type), toListener(callback), toCapture(options));
  }

  dispatchEvent(event) {
    const target = receiver(this);
    const state = EventState.of(event);
    if (state.currentTarget) throw new DOMException('The event is already being dispatched.', 'InvalidStateError');
    state.isTrusted = false;
    return send(target, event, native.dispatch);
  }
}
defineInterface(EventTarget);

function callHandler(handler, target, event) {
  if (apply(handler, target, [event]) === false) cancelEvent(EventState.of(event));
}

// Defines `on<type>`. Its listener keeps its place among the others until it is set to null.
function defineHandler(holder, type, { check = () => {}, call = callHandler, afterSet = () => {} } = {}) {
  function handlersOf(target) {
    check(target);
    return Target.of(target).handlers;
  }
  Object.defineProperties(holder, Object.getOwnPropertyDescriptors({
    get [`on${type}`]() { return handlersOf(receiver(this)).get(type)?.value ?? null; },
    set [`on${type}`](value) {
      const target = receiver(this);
      const handlers = handlersOf(target);
      const current = handlers.get(type);
      if (!isObject(value)) {
        if (current) removeListener(target, type, current.listener);
        handlers.delete(type);
      } else if (current) {
        current.value = value;
      } else {
        const added = { value, listener: (event) => typeof added.value === 'function' && call(added.value, target, event) };
        handlers.set(type, added);
        addListener(target, type, added.listener);
      }
      afterSet(target);
    },
  }));
}

Object.assign(host, { EventTarget, callHandler, defineHandler, makeTarget, sendTrusted });
