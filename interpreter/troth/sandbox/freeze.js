// Freezes all that the runs in one realm have in common, so that none can leave anything for another.
(function (ours) {
  "use strict";
  const { defineProperty, freeze, getOwnPropertyDescriptor, getPrototypeOf } = Object;

  // The engine keeps these itself, where freezing does not reach.
  for (const name of ["stackTraceLimit", "prepareStackTrace"]) defineProperty(Error, name, { value: Error[name] });

  // Data can lead to these by a computed key, and the prover takes all that every object inherits to change nothing.
  delete Object.prototype.__defineGetter__, delete Object.prototype.__defineSetter__;

  // No name leads to these, but syntax and built-in methods do.
  const unnamed = [
    async function () {}, function* () {}, async function* () {}, (function () { return arguments; })(),
    [].values(), ""[Symbol.iterator](), new Map().keys(), new Set().keys(), "".matchAll(/a/g),
    [].values().map(String), Iterator.from({ next() {} }), Iterator.concat?.(), Iterator.zip?.([]),
  ];

  const shared = new Set([globalThis, ...unnamed, ...ours]), prototypes = new Set();
  for (const object of shared) {
    if (Object(object) !== object) continue;
    shared.add(getPrototypeOf(object));
    for (const key of Reflect.ownKeys(object)) {
      const { value, get, set } = getOwnPropertyDescriptor(object, key);
      shared.add(value).add(get).add(set);
      if (key === "prototype" && Object.isExtensible(value)) prototypes.add(value);
    }
  }

  // A frozen prototype would stop `counts["constructor"] = 1`, so each of its members lets an heir have its own.
  for (const prototype of prototypes)
    for (const key of Object.getOwnPropertyNames(prototype)) {
      const { value, writable, configurable } = getOwnPropertyDescriptor(prototype, key);
      if (!(writable && configurable)) continue;
      const { get, set } = {
        get() { return value; },
        set(own) {
          if (Object(this) === this) Reflect.defineProperty(this, key, { value: own, writable, enumerable: true, configurable });
        },
      };
      defineProperty(prototype, key, { get: freeze(get), set: freeze(set) });
    }

  shared.forEach(freeze);
})
