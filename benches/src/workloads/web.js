// The work of web.rs, for Node. Prints nanoseconds an operation.

const workloads = {
  Microtasks: (length) =>
    new Promise((resolve) => {
      const link = (done) => (done === length ? resolve(done) : queueMicrotask(() => link(done + 1)));
      link(0);
    }),

  PromiseChain(length) {
    let promise = Promise.resolve(0);
    for (let link = 0; link < length; link++) promise = promise.then((done) => done + 1);
    return promise;
  },

  async Awaits(length) {
    let done = 0;
    while (done < length) done = await Promise.resolve(done + 1);
    return done;
  },

  Messages: (length) =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      for (const port of [port1, port2]) {
        port.on("message", (done) => {
          if (done < length) return port.postMessage(done + 1);
          port.close();
          resolve(done);
        });
      }
      port1.postMessage(1);
    }),
};

async function time(workload, length, batches) {
  const start = process.hrtime.bigint();
  for (let batch = 0; batch < batches; batch++) {
    if ((await workload(length)) !== length) throw new Error("the work was not all done");
  }
  return Number(process.hrtime.bigint() - start) / (batches * length);
}

const [name, length, batches] = process.argv.slice(1);
const run = () => time(workloads[name], Number(length), Number(batches));
// The first run lets the compiler optimize.
run().then(run).then((nanoseconds) => process.stdout.write(String(nanoseconds)));
