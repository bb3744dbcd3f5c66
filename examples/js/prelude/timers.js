// A page's timers, animation frames and idle callbacks.

const {
  INTERNAL, defineInterface, forbidConstruction, hiddenState, requireArguments, toCallback, toDictionary, toText,
} = host;

// The web cancels by number, and the runtime by handle.
class Numbering {
  #handles = new Map();
  #last = 0;
  #cancel;

  constructor(cancel) { this.#cancel = cancel; }

  // `start` returns the handle. It is given a function to call once the number is of no more use.
  add(start) {
    const number = ++this.#last;
    this.#handles.set(number, start(() => this.#handles.delete(number)));
    return number;
  }

  cancel(number) {
    const handle = this.#handles.get(number);
    if (this.#handles.delete(number)) this.#cancel(handle);
  }
}

const timers = new Numbering(native.cancelTimer);
const frames = new Numbering(native.cancelFrame);
const idleCallbacks = new Numbering(native.cancelIdle);

function toTimerTask(handler, extra) {
  if (typeof handler === 'function') return () => Reflect.apply(handler, globalThis, extra);
  const source = toText(handler);
  return () => native.evaluate(source);
}

// A `long`: NaN is 0, and 2³¹ wraps round to a negative, which is 0 too.
const toDelay = (timeout) => Math.max(timeout | 0, 0);

const Deadline = hiddenState('IdleDeadline');

class IdleDeadline {
  constructor(key = undefined, handle) {
    forbidConstruction(key);
    Deadline.attach(this, handle);
  }
  timeRemaining() { return native.timeRemaining(Deadline.of(this)); }
  get didTimeout() { return native.didTimeout(Deadline.of(this)); }
}
defineInterface(IdleDeadline);

Object.assign(globalThis, {
  setTimeout(handler, timeout = 0, ...extra) {
    requireArguments(1, arguments, 'setTimeout');
    const [task, delay] = [toTimerTask(handler, extra), toDelay(timeout)];
    return timers.add((forget) => native.setTimeout(() => { forget(); task(); }, delay));
  },
  setInterval(handler, timeout = 0, ...extra) {
    requireArguments(1, arguments, 'setInterval');
    const [task, delay] = [toTimerTask(handler, extra), toDelay(timeout)];
    return timers.add(() => native.setInterval(task, delay));
  },
  clearTimeout(id = 0) { timers.cancel(id | 0); },
  clearInterval(id = 0) { timers.cancel(id | 0); },

  requestAnimationFrame(callback) {
    toCallback(callback, 'requestAnimationFrame');
    return frames.add((forget) => native.requestFrame((time) => { forget(); callback(time); }));
  },
  cancelAnimationFrame(id) {
    requireArguments(1, arguments, 'cancelAnimationFrame');
    frames.cancel(id >>> 0);
  },

  requestIdleCallback(callback, options = undefined) {
    toCallback(callback, 'requestIdleCallback');
    const timeout = toDictionary(options, 'requestIdleCallback').timeout >>> 0;
    return idleCallbacks.add((forget) => native.requestIdle((deadline) => {
      forget();
      callback(new IdleDeadline(INTERNAL, deadline));
    }, timeout || undefined));
  },
  cancelIdleCallback(id) {
    requireArguments(1, arguments, 'cancelIdleCallback');
    idleCallbacks.cancel(id >>> 0);
  },
});
