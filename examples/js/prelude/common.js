// The other globals that browsers and Node share.

const { EventTarget, INTERNAL, defineInterface, forbidConstruction, toCallback } = host;

const timeOrigin = Date.now() - native.now();

class Performance extends EventTarget {
  constructor(key = undefined) {
    forbidConstruction(key);
    super();
  }
  now() { return native.now(); }
  get timeOrigin() { return timeOrigin; }
  toJSON() { return { timeOrigin }; }
}
defineInterface(Performance);

Object.assign(globalThis, {
  performance: new Performance(INTERNAL),
  queueMicrotask(callback) { native.queueMicrotask(toCallback(callback, 'queueMicrotask')); },
});

if (native.advance) {
  globalThis.frameloop = {
    advance(milliseconds) {
      if (!(milliseconds >= 0)) throw new RangeError('frameloop.advance: the time must be zero or more');
      native.advance(+milliseconds);
    },
  };
}

// Boa's job for it would keep the engine to itself for as long as it waits.
delete Atomics.waitAsync;
