// Node's timers and immediates, which are objects where a page's are numbers.

const { hiddenState, requireFunction } = host;

const LONGEST_DELAY = 2 ** 31 - 1;

// Whatever is out of range is 1 ms.
function toDelay(value) {
  const delay = value * 1;
  if (delay > LONGEST_DELAY) {
    native.writeError(`TimeoutOverflowWarning: ${delay} does not fit in 32 bits, so the delay is 1 ms\n`);
  }
  return delay >= 1 && delay <= LONGEST_DELAY ? Math.trunc(delay) : 1;
}

// `start` asks the runtime for a new `handle`.
const Timer = hiddenState('Timeout');

// Only the timers that a script has turned into numbers.
const numbered = new Map();
let lastNumber = 0;

function arm(timer) {
  const state = Timer.of(timer);
  state.handle = state.start();
  native.setKeepAlive(state.handle, state.hasRef);
}

function setRef(timer, hasRef) {
  const state = Object.assign(Timer.of(timer), { hasRef });
  native.setKeepAlive(state.handle, hasRef);
  return timer;
}

function clear(timer) {
  const state = Object.assign(Timer.of(timer), { isCleared: true });
  numbered.delete(state.number);
  native.cancelTimer(state.handle);
}

class Scheduled {
  constructor(schedule, callback, extra) {
    const task = () => Reflect.apply(callback, this, extra);
    Timer.attach(this, { start: () => schedule(task), hasRef: true });
    arm(this);
  }
  ref() { return setRef(this, true); }
  unref() { return setRef(this, false); }
  hasRef() { return Timer.of(this).hasRef; }
}

class Immediate extends Scheduled {}

class Timeout extends Scheduled {
  refresh() {
    const { handle, isCleared } = Timer.of(this);
    native.cancelTimer(handle);
    if (!isCleared) arm(this);
    return this;
  }
  close() {
    clear(this);
    return this;
  }
  [Symbol.toPrimitive]() {
    const number = (Timer.of(this).number ??= ++lastNumber);
    numbered.set(number, this);
    return number;
  }
}

function startTimeout(set, callback, delay, extra) {
  requireFunction(callback);
  delay = toDelay(delay);
  return new Timeout((task) => set(task, delay), callback, extra);
}

function clearTimeout(timer) {
  if (typeof timer === 'number' || typeof timer === 'string') timer = numbered.get(+timer);
  if (timer instanceof Timeout) clear(timer);
}

host.timers = {
  setTimeout: (callback, delay, ...extra) => startTimeout(native.setTimeout, callback, delay, extra),
  setInterval: (callback, delay, ...extra) => startTimeout(native.setInterval, callback, delay, extra),
  setImmediate: (callback, ...extra) => new Immediate(native.setImmediate, requireFunction(callback), extra),
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate(immediate) { if (immediate instanceof Immediate) clear(immediate); },
};
Object.assign(globalThis, host.timers);
