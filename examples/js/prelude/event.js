// Event and CustomEvent.

const { defineInterface, hiddenState, requireArguments, toDictionary, toText } = host;

const PHASES = { NONE: 0, CAPTURING_PHASE: 1, AT_TARGET: 2, BUBBLING_PHASE: 3 };

// `stop` is undefined, 'afterTarget' or 'now'. There is no tree, so `currentTarget` is the target
// while the event is being dispatched and otherwise null.
const EventState = hiddenState('Event');

function cancel(state) {
  if (state.cancelable && !state.inPassiveListener) state.canceled = true;
}

// Returns false, having done nothing, during a dispatch.
function initialize(event, type, bubbles, cancelable) {
  const state = EventState.of(event);
  if (state.currentTarget) return false;
  const cleared = { target: null, stop: undefined, canceled: false, isTrusted: false };
  Object.assign(state, cleared, { type, bubbles: !!bubbles, cancelable: !!cancelable });
  return true;
}

// Unforgeable, so it is each event's own property.
const IS_TRUSTED = {
  ...Object.getOwnPropertyDescriptor({ get isTrusted() { return EventState.of(this).isTrusted; } }, 'isTrusted'),
  configurable: false,
};

class Event {
  constructor(type, init = undefined) {
    requireArguments(1, arguments, 'Event');
    type = toText(type);
    const { bubbles, cancelable, composed } = toDictionary(init, 'Event');
    EventState.attach(this, { composed: !!composed, currentTarget: null, timeStamp: native.now() });
    initialize(this, type, bubbles, cancelable);
    Object.defineProperty(this, 'isTrusted', IS_TRUSTED);
  }
  get type() { return EventState.of(this).type; }
  get target() { return EventState.of(this).target; }
  get srcElement() { return EventState.of(this).target; }
  get currentTarget() { return EventState.of(this).currentTarget; }
  get eventPhase() { return EventState.of(this).currentTarget ? PHASES.AT_TARGET : PHASES.NONE; }
  get bubbles() { return EventState.of(this).bubbles; }
  get cancelable() { return EventState.of(this).cancelable; }
  get composed() { return EventState.of(this).composed; }
  get timeStamp() { return EventState.of(this).timeStamp; }
  get defaultPrevented() { return EventState.of(this).canceled; }
  get returnValue() { return !EventState.of(this).canceled; }
  set returnValue(value) { if (!value) cancel(EventState.of(this)); }
  get cancelBubble() { return EventState.of(this).stop !== undefined; }
  set cancelBubble(value) { if (value) EventState.of(this).stop ??= 'afterTarget'; }
  composedPath() {
    const { currentTarget } = EventState.of(this);
    return currentTarget ? [currentTarget] : [];
  }
  stopPropagation() { EventState.of(this).stop ??= 'afterTarget'; }
  stopImmediatePropagation() { EventState.of(this).stop = 'now'; }
  preventDefault() { cancel(EventState.of(this)); }
  initEvent(type, bubbles = false, cancelable = false) {
    requireArguments(1, arguments, 'initEvent');
    initialize(this, toText(type), bubbles, cancelable);
  }
}
defineInterface(Event, PHASES);

// Defines a subclass of Event with a read-only attribute for each of `members`. They convert the
// fields of its constructor's dictionary, and WebIDL reads those in alphabetical order.
function defineEvent(name, members, { length = 1, methods = () => ({}) } = {}) {
  const Fields = hiddenState(name);
  const Subclass = class extends Event {
    constructor(...given) {
      requireArguments(length, given, name);
      super(...given);
      const init = toDictionary(given[1], name);
      const fields = {};
      for (const key of Object.keys(members).sort()) fields[key] = members[key](init[key]);
      Fields.attach(this, fields);
    }
  };
  Object.defineProperties(Subclass, { name: { value: name }, length: { value: length } });
  const attributes = Object.keys(members).map((key) => ({ get [key]() { return Fields.of(this)[key]; } }));
  for (const source of [...attributes, methods(Fields)]) {
    Object.defineProperties(Subclass.prototype, Object.getOwnPropertyDescriptors(source));
  }
  defineInterface(Subclass);
  return Subclass;
}

defineEvent('CustomEvent', { detail: (value) => value ?? null }, {
  methods: (Fields) => ({
    initCustomEvent(type, bubbles = false, cancelable = false, detail = null) {
      requireArguments(1, arguments, 'initCustomEvent');
      if (initialize(this, toText(type), bubbles, cancelable)) Fields.of(this).detail = detail;
    },
  }),
});

Object.assign(host, { Event, EventState, cancelEvent: cancel, defineEvent });
