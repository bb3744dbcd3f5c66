// Node's phases. Run it with --node.

const fs = require('fs');

Promise.resolve().then(() => {
  console.log('microtask');
  process.nextTick(() => console.log('tick from a microtask waits for the other microtasks'));
});
queueMicrotask(() => console.log('second microtask'));
process.nextTick(() => console.log('tick goes before microtasks'));
setTimeout(() => console.log('an unreferenced timer does not keep Node running'), 60_000).unref();

fs.readFile(__filename, 'utf8', (error, text) => {
  console.log(`read "${text.slice(3, 16)}"`);
  setTimeout(() => console.log('timer'));
  setImmediate(() => {
    console.log('after I/O, an immediate goes before a timer');
    process.nextTick(() => console.log('tick between immediates'));
  });
  setImmediate(() => console.log('second immediate'));
});

process.on('exit', (code) => console.log(`exit ${code}`));
console.log('script');
