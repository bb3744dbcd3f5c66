// scheduler, TaskController and TaskSignal.

const {
  AbortController, AbortSignal, DOMException, INTERNAL, Signal, anyOf, defineEvent, defineHandler, defineInterface,
  forbidConstruction, hiddenState, optional, sendTrusted, toCallback, toDictionary, toMilliseconds, toText,
} = host;
const { Promise } = globalThis;

const PRIORITIES = ['user-blocking', 'user-visible', 'background'];

function toPriority(value) {
  const name = toText(value);
  if (!PRIORITIES.includes(name)) throw new TypeError(`'${name}' is not a task priority: use ${PRIORITIES.join(', ')}`);
  return name;
}

const newSource = (priority) => native.newPrioritySource(optional(priority, toPriority, 'user-visible'));

const TaskPriorityChangeEvent = defineEvent('TaskPriorityChangeEvent', { previousPriority: toPriority }, { length: 2 });

// The state of both is the runtime's source of priority, which signals that follow one another share.
const SignalSource = hiddenState('TaskSignal');
const ControllerSource = hiddenState('TaskController');
// A follower shows a change only once its own event is dispatched.
const SeenPriority = hiddenState('TaskSignal');

class TaskSignal extends AbortSignal {
  constructor(key = undefined, handle, source) {
    super(key, handle);
    SignalSource.attach(this, source);
    const seen = { priority: native.priorityOf(source) };
    SeenPriority.attach(this, seen);
    native.onPriorityChange(source, (previousPriority) => {
      seen.priority = native.priorityOf(source);
      sendTrusted(this, new TaskPriorityChangeEvent('prioritychange', { previousPriority }), native.dispatch);
    });
  }

  static any(signals, init = undefined) {
    const handle = anyOf(signals, 'TaskSignal.any');
    const { priority } = toDictionary(init, 'TaskSignal.any');
    return new TaskSignal(INTERNAL, handle, SignalSource.has(priority) ? SignalSource.of(priority) : newSource(priority));
  }

  get priority() { return SeenPriority.of(this).priority; }
}
defineHandler(TaskSignal.prototype, 'prioritychange', { check: SignalSource.of });
defineInterface(TaskSignal);

class TaskController extends AbortController {
  constructor(init = undefined) {
    const source = newSource(toDictionary(init, 'TaskController').priority);
    super(INTERNAL, (handle) => new TaskSignal(INTERNAL, handle, source));
    ControllerSource.attach(this, source);
  }

  setPriority(priority) {
    if (!native.setPriority(ControllerSource.of(this), toPriority(priority))) {
      throw new DOMException('The priority cannot be set during its own prioritychange event.', 'NotAllowedError');
    }
  }
}
defineInterface(TaskController);

function toTaskOptions(value) {
  const options = toDictionary(value, 'postTask');
  const delay = optional(options.delay, (delay) => toMilliseconds(delay, 'postTask'), 0);
  const priority = optional(options.priority, toPriority);
  const { signal } = options;
  const source = SignalSource.has(signal) ? SignalSource.of(signal) : undefined;
  return { delay, priority, signal: optional(signal, Signal.of), source };
}

const SchedulerBrand = hiddenState('Scheduler');

// Both methods do everything inside the executor, since WebIDL turns their errors into rejections.
class Scheduler {
  constructor(key = undefined) {
    forbidConstruction(key);
    SchedulerBrand.attach(this);
  }

  postTask(callback, options = undefined) {
    return new Promise((resolve, reject) => {
      SchedulerBrand.of(this);
      toCallback(callback, 'postTask');
      let settle;
      function task() {
        try {
          const value = callback();
          settle = () => resolve(value);
        } catch (error) {
          settle = () => reject(error);
        }
      }
      native.postTask(task, toTaskOptions(options), () => settle?.(), ({ reason }) => reject(reason));
    });
  }

  yield() {
    return new Promise((resolve, reject) => {
      SchedulerBrand.of(this);
      native.yield(resolve, ({ reason }) => reject(reason));
    });
  }
}
defineInterface(Scheduler);

globalThis.scheduler = new Scheduler(INTERNAL);
