// Ordering puzzles. Guess each line before you look at puzzles.txt.

const puzzles = {
  'script, microtasks, timers'(log) {
    setTimeout(() => log('timer'));
    Promise.resolve().then(() => log('then 1')).then(() => log('then 2'));
    queueMicrotask(() => log('microtask'));
    log('script');
  },

  'returning a promise costs two more ticks'(log) {
    (async () => Promise.resolve())().then(() => log('returned'));
    (async () => await Promise.resolve())().then(() => log('awaited'));
    Promise.resolve().then(() => log(1)).then(() => log(2)).then(() => log(3)).then(() => log(4));
  },

  'priorities, then age'(log) {
    const controller = new TaskController({ priority: 'background' });
    scheduler.postTask(() => log('background'), { priority: 'background' });
    scheduler.postTask(() => log('promoted'), { signal: controller.signal });
    setTimeout(() => log('timer'));
    scheduler.postTask(() => log('visible'));
    scheduler.postTask(() => log('blocking'), { priority: 'user-blocking' });
    controller.setPriority('user-visible');
  },

  'yield keeps its priority across an await'(log) {
    scheduler.postTask(async () => {
      await new Promise((resolve) => setTimeout(resolve));
      scheduler.postTask(() => log('other background'), { priority: 'background' });
      scheduler.postTask(() => log('visible'));
      await scheduler.yield();
      log('continuation');
    }, { priority: 'background' });
  },

  'microtasks run between listeners only when the loop dispatches'(log) {
    const { port1, port2 } = new MessageChannel();
    for (const name of ['a', 'b']) {
      port1.addEventListener('message', ({ data }) => {
        log(`${data} ${name}`);
        queueMicrotask(() => log(`(${name})`));
      });
    }
    port1.start();
    port2.postMessage('loop');
    port1.dispatchEvent(new MessageEvent('message', { data: 'script' }));
  },

  'the seventh nested timer is clamped'(log) {
    (function nest(depth) {
      if (depth > 7) return;
      let winner;
      setTimeout(() => {
        winner ??= 'timer';
        log(`${depth}:${winner}`);
        nest(depth + 1);
      });
      scheduler.postTask(() => { winner ??= 'task'; });
    })(1);
  },

  'a rejection is reported in a later task'(log) {
    onunhandledrejection = (event) => {
      event.preventDefault();
      log(`unhandled ${event.reason}`);
      setTimeout(() => event.promise.catch(() => {}));
    };
    onrejectionhandled = (event) => log(`handled ${event.reason}`);
    const early = Promise.reject('early');
    Promise.reject('late');
    setTimeout(() => early.catch(() => log('caught early')));
  },
};

(async () => {
  for (const [title, puzzle] of Object.entries(puzzles)) {
    const seen = [];
    // Each starts in a task of its own, with no timer nesting, and is given time to end.
    await scheduler.postTask(() => puzzle((line) => seen.push(line)));
    await scheduler.postTask(() => {}, { delay: 200, priority: 'background' });
    console.log(`${title}: ${seen.join(', ')}`);
  }
})();
