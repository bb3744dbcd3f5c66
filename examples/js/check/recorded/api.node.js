// Node's timer objects, fs callbacks and process events.

const fs = require('node:fs');
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

for (const bad of [() => setTimeout('text'), () => setImmediate(), () => process.nextTick(1), () => require('./none')]) {
  try {
    bad();
  } catch (error) {
    console.log(`${error.name} ${error.code}`);
  }
}

process.on('uncaughtException', (error, origin) => console.log(`${origin}: ${error.message}`));
process.once('unhandledRejection', (reason) => console.log(`listener: ${reason.message}`));
process.on('exit', (code) => console.log(`exit ${code}`));

(async () => {
  const timer = setTimeout(function (...extra) { console.log(`${this === timer} ${extra}`); }, NaN, 'a', 'b');
  console.log(`${timer.hasRef()} ${timer.unref().hasRef()} ${timer.ref().hasRef()}`);
  setTimeout(() => console.log('too long is 1 ms'), 2 ** 31);
  clearTimeout(+setTimeout(() => console.log('cleared by number')));
  clearImmediate(setImmediate(() => console.log('cleared immediate')));
  await sleep(50);
  timer.refresh();
  await sleep(50);

  let runs = 0;
  await new Promise((resolve) => setInterval(function () { if (++runs === 3) resolve(clearInterval(this)); }, 2));
  await sleep(50);
  console.log(`interval ran ${runs} times`);

  for (const message of ['first', 'second']) {
    Promise.reject(new Error(message));
    await sleep(10);
  }
  setImmediate(() => { throw new Error('thrown'); });
  await sleep(50);

  const bytes = await fs.promises.readFile(__filename);
  console.log(`${bytes instanceof Uint8Array} ${bytes[0]} ${bytes.toString().slice(0, 9)}`);
  console.log(`${(await fs.promises.stat(__filename)).size === bytes.length}`);
  fs.readFile(`${__dirname}/missing`, (error, data) => console.log(`${error.code} ${data}`));
  AbortSignal.timeout(60_000).onabort = () => console.log('a signal does not keep Node running');
})();
