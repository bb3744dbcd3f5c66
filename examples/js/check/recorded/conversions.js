// How the globals take their arguments, and how they look to a script.

function outcome(f) {
  try {
    return String(f());
  } catch (error) {
    return `throws ${error.name}`;
  }
}
const show = (f) => console.log(`${String(f).slice(6)} -> ${outcome(f)}`);

show(() => self === globalThis && window === globalThis && self instanceof EventTarget);
show(() => [self, scheduler, performance, new TaskController().signal, new MessageChannel().port1].map(String));
show(() => [setTimeout, clearTimeout, queueMicrotask, scheduler.postTask, Event, TaskController].map((f) => f.length));
show(() => Object.keys(AbortSignal.prototype).sort());
for (const name of ['AbortSignal', 'TaskSignal', 'Scheduler', 'IdleDeadline', 'MessagePort', 'Window', 'Performance']) {
  console.log(`new ${name} -> ${outcome(() => new self[name]())}`);
}
show(() => AbortController());
show(() => AbortController.prototype.abort.call(new EventTarget()));
show(() => AbortSignal.prototype.onabort);
show(() => setTimeout());
show(() => setTimeout(() => {}, Symbol()));
show(() => setTimeout(() => {}, 1n));
show(() => [clearTimeout(), clearInterval(null), cancelAnimationFrame(-1), cancelIdleCallback('x')]);
show(() => queueMicrotask('text'));
show(() => requestAnimationFrame({ handleEvent() {} }));
show(() => cancelAnimationFrame());
show(() => requestIdleCallback(() => {}, 5));
show(() => new TaskController({ priority: 'urgent' }));
show(() => new TaskController(null).signal.priority);
show(() => new TaskController().setPriority());
show(() => TaskSignal.any([], { priority: new AbortController().signal }));
show(() => new TaskPriorityChangeEvent('x', {}));
show(() => new PromiseRejectionEvent('x', {}));
show(() => AbortSignal.timeout(-1));
show(() => AbortSignal.timeout(NaN));
show(() => AbortSignal.any([{}]));
show(() => AbortSignal.any(new Set([AbortSignal.abort(7)])).reason);
show(() => AbortSignal.abort().throwIfAborted());
show(() => [AbortSignal.abort(null).aborted, AbortSignal.abort(null).reason === null]);
show(() => new Event());
show(() => addEventListener('x', 'text'));
show(() => addEventListener('x', null, { signal: null }));
show(() => dispatchEvent({ type: 'x' }));
show(() => new CustomEvent('x', { detail: 3, cancelable: 1 }).detail);
show(() => [new DOMException(), new DOMException('late', 'TimeoutError')].map((e) => `${e} ${e.code}`));
show(() => [new DOMException() instanceof Error, DOMException.ABORT_ERR, new DOMException().DATA_CLONE_ERR]);
show(() => new MessageChannel().port1.postMessage(() => {}));

(async () => {
  const BAD_OPTIONS = [{ priority: 'urgent' }, { delay: -1 }, { delay: NaN }, { signal: null }, 7];
  for (const options of BAD_OPTIONS) {
    const rejection = await scheduler.postTask(() => {}, options).catch((error) => error.name);
    console.log(`postTask with ${JSON.stringify(options)} -> rejects ${rejection}`);
  }

  const order = [];
  setTimeout(() => order.push('50'), '50');
  for (const delay of [-5, NaN, Infinity, 2 ** 31, 2 ** 32, undefined, 0.9]) setTimeout(() => order.push(`${delay}`), delay);
  self.order = order;
  setTimeout({ toString: () => 'order.push("from text")' });
  setTimeout(function () { 'use strict'; order.push(`${this === self} ${[...arguments]}`); }, 0, 'a', 'b');
  clearInterval(setTimeout(() => order.push('cleared')));
  await new Promise((resolve) => setTimeout(resolve, 100));
  console.log(`timers -> ${order.join(' | ')}`);

  const time = await new Promise(requestAnimationFrame);
  console.log(`frame -> ${time > 0 && time <= performance.now()}`);
  const deadline = await new Promise(requestIdleCallback);
  console.log(`idle -> ${deadline} ${deadline.didTimeout} ${deadline.timeRemaining() <= 50}`);
})();
