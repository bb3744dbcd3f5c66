// The global object as a page's window: an event target that hears of errors and rejections.

const {
  EventState, EventTarget, callHandler, cancelEvent, defineEvent, defineHandler, defineInterface, describe,
  forbidConstruction, isObject, makeTarget, optional, requireArguments, sendTrusted, toText,
} = host;

class Window extends EventTarget {
  constructor() { forbidConstruction(); }
}
defineInterface(Window);
makeTarget(Object.setPrototypeOf(globalThis, Window.prototype));
Object.defineProperty(globalThis, 'window', { value: globalThis, enumerable: true });
globalThis.self = globalThis;

const ErrorEvent = defineEvent('ErrorEvent', {
  message: (value) => optional(value, toText, ''),
  filename: (value) => optional(value, toText, '').toWellFormed(),
  lineno: (value) => value >>> 0,
  colno: (value) => value >>> 0,
  error: (value) => value,
});

const PromiseRejectionEvent = defineEvent('PromiseRejectionEvent', {
  promise(value) {
    if (!isObject(value)) throw new TypeError('PromiseRejectionEvent: a promise is required');
    return value;
  },
  reason: (value) => value,
}, { length: 2 });

defineHandler(globalThis, 'unhandledrejection');
defineHandler(globalThis, 'rejectionhandled');
defineHandler(globalThis, 'error', {
  // Alone among handlers, it gets the event's fields, and cancels by returning true.
  call(handler, target, event) {
    if (!(event instanceof ErrorEvent)) return callHandler(handler, target, event);
    const { message, filename, lineno, colno, error } = event;
    const handled = Reflect.apply(handler, target, [message, filename, lineno, colno, error]);
    if (handled === true) cancelEvent(EventState.of(event));
  },
});

let exitCode = 0;
function fail(text) {
  exitCode = 1;
  native.writeError(`Uncaught ${text}\n`);
}

// An exception in an `error` listener is printed, but fires no further event.
let isReporting = false;
function reportException(error, trace) {
  const { summary, text, ...place } = describe(error, trace);
  if (isReporting) return fail(text);
  const event = new ErrorEvent('error', { cancelable: true, message: `Uncaught ${summary}`, error, ...place });
  isReporting = true;
  const isUnhandled = sendTrusted(globalThis, event, native.dispatch);
  isReporting = false;
  if (isUnhandled) fail(text);
}

Object.assign(globalThis, {
  reportError(error) {
    requireArguments(1, arguments, 'reportError');
    reportException(error, error instanceof Error ? undefined : new Error().stack);
  },
});

const announce = (type, init) => sendTrusted(globalThis, new PromiseRejectionEvent(type, init), native.dispatchAsHost);
native.onRejections(
  (promise, reason) => {
    if (announce('unhandledrejection', { promise, reason, cancelable: true })) fail(`(in promise) ${describe(reason).text}`);
  },
  (promise, reason) => announce('rejectionhandled', { promise, reason }),
);

Object.assign(host, { reportException, beginFile() {}, finish: () => exitCode, waitsForSignalTimeouts: true });
