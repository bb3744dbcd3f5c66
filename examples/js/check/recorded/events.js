// Listeners, signals, messages and the error event.

const cases = {
  listeners(log) {
    const target = new EventTarget();
    const twice = () => log('added twice');
    const controller = new AbortController();
    target.addEventListener('x', twice);
    target.addEventListener('x', twice, { once: true });
    target.addEventListener('x', { name: 'object', handleEvent() { log(this.name); } }, { once: true });
    target.addEventListener('x', () => log('signal'), { signal: controller.signal });
    target.addEventListener('x', (event) => event.preventDefault(), { passive: true });
    target.addEventListener('x', function (event) { log(`${this === target} ${event.eventPhase} ${event.isTrusted}`); });
    log(target.dispatchEvent(new Event('x', { cancelable: true })));
    controller.abort();
    target.removeEventListener('x', twice);
    target.addEventListener('x', (event) => {
      event.preventDefault();
      event.stopImmediatePropagation();
      try { target.dispatchEvent(event); } catch (error) { log(error.name); }
    });
    target.addEventListener('x', () => log('after the stop'));
    log(target.dispatchEvent(new Event('x', { cancelable: true })));
  },

  'outside a document, neither capture nor stopPropagation changes the order'(log) {
    for (const target of [self, new EventTarget()]) {
      target.addEventListener('x', () => log('bubble'));
      target.addEventListener('x', (event) => { log('capture'); event.stopPropagation(); }, true);
      target.addEventListener('x', () => log('last'));
      target.dispatchEvent(new Event('x'));
    }
  },

  'a handler keeps its place'(log) {
    const controller = new AbortController();
    controller.signal.onabort = () => log('replaced');
    controller.signal.addEventListener('abort', () => log('listener'));
    controller.signal.onabort = (event) => log(`handler ${event.isTrusted}`);
    controller.abort();
    controller.abort();
  },

  'dependent signals'(log) {
    const controller = new AbortController();
    const first = AbortSignal.any([controller.signal]);
    const second = AbortSignal.any([first, controller.signal]);
    second.onabort = () => log('second');
    first.onabort = () => log('first');
    controller.signal.onabort = () => log(`source ${second.aborted} ${second.reason === controller.signal.reason}`);
    controller.abort();
  },

  'a signal times out'(log) {
    const signal = AbortSignal.timeout(5);
    for (const name of ['a', 'b']) {
      signal.addEventListener('abort', () => {
        log(name);
        queueMicrotask(() => log(`(${name})`));
      });
    }
    scheduler.postTask(() => log('ran'), { signal, delay: 5000 }).catch((error) => log(error.name));
  },

  'priority changes'(log) {
    const controller = new TaskController();
    const follower = TaskSignal.any([], { priority: controller.signal });
    follower.onprioritychange = (event) => log(`follower ${event.previousPriority} to ${follower.priority}`);
    controller.signal.onprioritychange = () => {
      try { controller.setPriority('user-blocking'); } catch (error) { log(error.name); }
    };
    scheduler.postTask(() => log('followed'), { signal: follower });
    scheduler.postTask(() => log('plain'));
    controller.setPriority('background');
  },

  messages(log) {
    const { port1, port2 } = new MessageChannel();
    const sent = { list: [1, 2] };
    port1.postMessage(sent);
    port1.postMessage(undefined);
    sent.list.push(3);
    port2.addEventListener('message', (event) => log(`${JSON.stringify(event.data)} ${event.isTrusted}`));
    setTimeout(() => {
      log('start');
      port2.start();
    }, 20);
  },

  errors(log) {
    onerror = (message, filename, line, column, error) => {
      log(`${message} at ${filename.split(/[/\\]/).pop()}:${line} ${typeof error}`);
      return true;
    };
    const target = new EventTarget();
    target.addEventListener('x', () => { throw new RangeError('listener'); });
    target.addEventListener('x', () => log('next listener'));
    target.dispatchEvent(new Event('x'));
    reportError('reported');
    queueMicrotask(() => { throw new Error('microtask'); });
    setTimeout(() => {
      queueMicrotask(() => log('microtask of the timer'));
      throw new TypeError('timer');
    });
  },
};

(async () => {
  for (const [title, run] of Object.entries(cases)) {
    console.log(title);
    await scheduler.postTask(() => run((line) => console.log(`  ${line}`)));
    await scheduler.postTask(() => {}, { delay: 200, priority: 'background' });
  }
})();
