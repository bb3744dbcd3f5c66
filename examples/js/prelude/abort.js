// AbortController and AbortSignal.

const {
  DOMException, Event, EventTarget, INTERNAL, defineHandler, defineInterface, forbidConstruction, hiddenState,
  requireArguments, sendTrusted, toMilliseconds, toSequence,
} = host;

// The state is the runtime's signal. The reason it carries is `{ reason, through }`, the second
// being how the `abort` event is sent.
const Signal = hiddenState('AbortSignal');
const Controller = hiddenState('AbortController');

function abort(controller, reason, through = native.dispatch) {
  if (reason === undefined) reason = new DOMException('signal is aborted without reason', 'AbortError');
  native.abort(controller, { reason, through });
}

const signalOf = (controller) => new AbortSignal(INTERNAL, native.signalOf(controller));
const anyOf = (signals, name) => native.anySignal(toSequence(signals, Signal.of, name));

class AbortSignal extends EventTarget {
  constructor(key = undefined, handle) {
    forbidConstruction(key);
    super();
    Signal.attach(this, handle);
    native.onAbort(handle, ({ through }) => sendTrusted(this, new Event('abort'), through));
  }

  static abort(reason = undefined) {
    const controller = native.newAbortController();
    abort(controller, reason);
    return signalOf(controller);
  }

  static timeout(milliseconds) {
    requireArguments(1, arguments, 'AbortSignal.timeout');
    const controller = native.newAbortController();
    native.onSignalTimeout(toMilliseconds(milliseconds, 'AbortSignal.timeout'), host.waitsForSignalTimeouts, () => {
      abort(controller, new DOMException('signal timed out', 'TimeoutError'), native.dispatchAsHost);
    });
    return signalOf(controller);
  }

  static any(signals) { return new AbortSignal(INTERNAL, anyOf(signals, 'AbortSignal.any')); }

  get aborted() { return native.abortReason(Signal.of(this)) !== undefined; }
  get reason() { return native.abortReason(Signal.of(this))?.reason; }
  throwIfAborted() {
    const aborted = native.abortReason(Signal.of(this));
    if (aborted) throw aborted.reason;
  }
}
defineHandler(AbortSignal.prototype, 'abort', { check: Signal.of });
defineInterface(AbortSignal);

class AbortController {
  // TaskController passes the maker of its own kind of signal.
  constructor(key = undefined, makeSignal) {
    const handle = native.newAbortController();
    const signal = key === INTERNAL ? makeSignal(native.signalOf(handle)) : signalOf(handle);
    Controller.attach(this, { handle, signal });
  }
  get signal() { return Controller.of(this).signal; }
  abort(reason = undefined) { abort(Controller.of(this).handle, reason); }
}
defineInterface(AbortController);

Object.assign(host, { AbortController, AbortSignal, Signal, anyOf });
