// Where ports, late handlers, timers of one delay and unreferenced immediates fall among Node's phases.

const stages = [
  (next) => {
    const channel = new MessageChannel();
    channel.port2.onmessage = ({ data: left }) => {
      console.log(`message, ${left} left`);
      if (left > 0) channel.port1.postMessage(left - 1);
      else channel.port2.close();
    };
    channel.port1.postMessage(3);
    setImmediate(() => next(console.log('check phase')));
  },
  (next) => {
    process.once('unhandledRejection', () => console.log('unhandled'));
    process.once('rejectionHandled', () => console.log('handled late'));
    const late = Promise.reject(new Error('late'));
    setImmediate(() => late.catch(() => {}));
    setImmediate(() => next(console.log('the immediate after')));
  },
  (next) => {
    process.once('unhandledRejection', (_, promise) => promise.catch(() => console.log('caught by the listener')));
    process.once('rejectionHandled', () => next(console.log('handled at once')));
    Promise.reject(new Error('early'));
  },
  (next) => {
    const beats = ['first beat', 'second beat'];
    const beating = setInterval(() => {
      console.log(beats.shift());
      if (beats.length > 0) setTimeout(() => console.log('timeout of the same delay'), 30);
      else next(clearInterval(beating));
    }, 30);
  },
  (next) => {
    const began = performance.now();
    setImmediate(() => console.log(`unreferenced, after the wait: ${performance.now() - began > 100}`)).unref();
    setTimeout(next, 200);
  },
  () => {
    setImmediate(() => console.log('referenced'));
    setImmediate(() => console.log('unreferenced, in the last round')).unref();
  },
];

process.on('exit', () => process.nextTick(() => console.log('never')));
(function advance() {
  setTimeout(stages.shift(), 10, advance);
})();
