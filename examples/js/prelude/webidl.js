// What WebIDL asks of every interface: conversions, hidden state and property attributes.

const { defineProperty, getOwnPropertyNames } = Object;

const isObject = (value) => Object(value) === value;

function requireArguments(count, given, name) {
  if (given.length < count) throw new TypeError(`${name}: ${count} argument(s) required, but ${given.length} given`);
}

function toCallback(value, name) {
  if (typeof value !== 'function') throw new TypeError(`${name}: the callback is not a function`);
  return value;
}

function toDictionary(value, name) {
  if (value === undefined || value === null) return { __proto__: null };
  if (!isObject(value)) throw new TypeError(`${name}: the options are not an object`);
  return value;
}

function toSequence(value, convert, name) {
  if (!isObject(value) || typeof value[Symbol.iterator] !== 'function') {
    throw new TypeError(`${name}: the argument is not a sequence`);
  }
  return Array.from(value, (item) => convert(item));
}

// [EnforceRange] unsigned long long.
function toMilliseconds(value, name) {
  const whole = Math.trunc(+value);
  if (!(whole >= 0 && whole <= Number.MAX_SAFE_INTEGER)) throw new TypeError(`${name}: the delay is out of range`);
  return whole + 0;
}

const toText = (value) => `${value}`;
const optional = (value, convert, fallback) => (value === undefined ? fallback : convert(value));

// The hidden state of one interface's objects. A base class that returns its argument lets any
// object, the global one too, be given a private field.
function hiddenState(name) {
  return class State extends class { constructor(object) { return object; } } {
    #state;
    constructor(object, state) {
      super(object);
      this.#state = state;
    }
    static attach(object, state) { return new State(object, state); }
    static has(value) { return isObject(value) && #state in value; }
    static of(value) {
      if (!State.has(value)) throw new TypeError(`The value is not of type '${name}'`);
      return value.#state;
    }
  };
}

// Only the prelude has this to pass to the constructors that scripts may not call.
const INTERNAL = Symbol('internal');
function forbidConstruction(key) {
  if (key !== INTERNAL) throw new TypeError('Illegal constructor');
}

function defineInterface(type, constants = {}) {
  const BUILT_IN = ['constructor', 'length', 'name', 'prototype'];
  for (const [holder, skipped] of [[type, BUILT_IN], [type.prototype, ['constructor']]]) {
    for (const key of getOwnPropertyNames(holder)) {
      if (!skipped.includes(key)) defineProperty(holder, key, { enumerable: true });
    }
    for (const key in constants) defineProperty(holder, key, { value: constants[key], enumerable: true });
  }
  defineProperty(type.prototype, Symbol.toStringTag, { value: type.name, configurable: true });
  defineProperty(globalThis, type.name, { value: type, writable: true, configurable: true });
}

Object.assign(host, {
  INTERNAL, defineInterface, forbidConstruction, hiddenState, isObject, optional, requireArguments,
  toCallback, toDictionary, toMilliseconds, toSequence, toText,
});
