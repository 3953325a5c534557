// The world in which check expressions run: frozen data, strict about names, fed each call once.
// Evaluates to a function that sets a realm up, and hands the host the entry points at the foot.
(function (host, makeHelpers) {
  "use strict";
  const { render: renderInHost, digest: digestInHost, fetchText, freeze, isFrozen } = host;
  const { parse, stringify } = JSON;

  // All that differs between the composites' runs in one realm is here. `run` is the one whose checks are evaluated.
  const runs = new Map();
  let run;

  // ---- Frozen data on which a misspelt name throws ----

  const declared = new WeakMap(); // object -> names that may be read before they are set

  function strict(prototype) {
    return new Proxy(prototype, {
      get(base, key, receiver) {
        if (key in base) return Reflect.get(base, key, receiver);
        const probed = typeof key === "symbol" || key === "toJSON" || key === "then" || /^-?\d+$/.test(key);
        if (probed || declared.get(receiver)?.includes(key)) return undefined;
        throw new ReferenceError(`no field \`${key}\` in ${outline(receiver)}`);
      },
    });
  }

  function outline(value) {
    if (typeof value !== "object") return `the ${typeof value} ${show(value)}`;
    if (Array.isArray(value)) return "a list";
    const names = new Set([...Object.keys(value instanceof Call ? value.toJSON() : value), ...(declared.get(value) ?? [])]);
    return `{${[...names].slice(0, 20).join(", ")}}`;
  }

  // A list finds its methods without going through the proxy, which is slow.
  const strictObject = strict(Object.prototype);
  const strictArray = Object.create(strict(Array.prototype), Object.getOwnPropertyDescriptors(Array.prototype));
  Object.setPrototypeOf(String.prototype, strictObject);
  Object.setPrototypeOf(Number.prototype, strictObject);

  // What is hard already is passed over. `Object.isFrozen` would walk the whole of a list to tell.
  function harden(value) {
    if (typeof value !== "object" || !Object.isExtensible(value)) return value;
    for (const item of Object.values(value)) if (typeof item === "object" && item) harden(item);
    return Object.freeze(Object.setPrototypeOf(value, Array.isArray(value) ? strictArray : strictObject));
  }

  // ---- Requests. A long one is fetched when it is read, and its parts are kept while there is room ----

  const SMALL = 1024, NODE = 64, ROOM = 40 * 2 ** 20;
  let weight;

  // Puts one copy in place of equal strings, and adds what is new to `weight`.
  function shared(value) {
    weight += NODE;
    if (typeof value === "string" && value.length > NODE) {
      const known = run.strings.get(value);
      if (known !== undefined) return known;
      weight += value.length;
      if (run.room > weight) run.strings.set(value, value);
    } else if (value !== null && typeof value === "object") {
      for (const key of Object.keys(value)) value[key] = shared(value[key]);
    }
    return value;
  }

  function partOf(body, name) {
    if (!body.long) return harden((body.parts ??= parse(body.key))[name]);
    if ((body.parts ??= new Map()).has(name)) return body.parts.get(name);
    if (run.latest.body !== body) run.latest = { body, parts: parse(fetchText(body.key)), read: new Set() };
    const { latest } = run;
    if (latest.read.has(name)) return latest.parts[name];
    latest.read.add(name);
    weight = 0;
    const part = (latest.parts[name] = harden(shared(latest.parts[name])));
    if (weight <= Math.max(run.room, SMALL)) {
      body.parts.set(name, part);
      run.room -= weight;
    }
    return part;
  }

  function show(value) {
    if (value instanceof Call) return `call ${meta(value).id}`;
    if (value instanceof Set || value instanceof Map) value = [...value];
    const text = typeof value === "number" ? String(value) : (stringify(value) ?? String(value));
    return text.length > 240 ? `${text.slice(0, 239)}…` : text;
  }

  // ---- Calls. An expression is run again only after something that it read has changed ----

  let reads = new Set(), meta, isCall;
  // An expression may be tried as of an earlier tick. `heard` is the last call whose reply it has read.
  let asOf = Infinity, heard = null;

  // The parts of a request that most calls lack. They read as null, and are left out where a call is shown whole.
  const OCCASIONAL = host.occasional;
  const occasional = call => Object.fromEntries(OCCASIONAL.map(name => [name, call[name]]).filter(([, part]) => part !== null));

  class Call {
    #call;
    static {
      meta = call => call.#call;
      isCall = value => #call in value; // `instanceof` is slow through the strict prototypes.
      for (const name of OCCASIONAL)
        Object.defineProperty(this.prototype, name, { get() { return this.#asked(name) ?? (name === "tool" ? this.#call.tool : null); } });
    }
    constructor(call) { this.#call = call; Object.freeze(this); }
    #asked(name) { return partOf(this.#call.body, name); }
    #answered(name) {
      if (this.#call.settled === Infinity) reads.add(`settled:${this.#call.slot}`);
      else if (name === "reply") heard = this.#call.id;
      return this.#call[name];
    }
    get target() { return this.#call.target; }
    get lane() { return this.#call.lane; }
    get model() { return this.#asked("model"); }
    get brief() { return this.#asked("brief"); }
    get records() { return this.#asked("records"); }
    get input() { return this.#asked("input"); }
    get reply() { return this.#answered("reply"); }
    get error() { return this.#answered("error"); }
    toJSON() {
      const { target, lane, model, brief, records, input, reply, error } = this;
      return { target, lane, model, brief, records, input, ...occasional(this), reply, error };
    }
  }
  Object.setPrototypeOf(Call.prototype, strictObject);

  const behind = new WeakMap(), refuse = () => { throw new TypeError("`calls` is read-only"); };
  const READ_ONLY = { set: refuse, defineProperty: refuse, deleteProperty: refuse };

  function addSlot(calls, slot) {
    const get = () => {
      const { list, view } = callsTo(slot);
      reads.add(change);
      return asOf === Infinity ? view : Object.setPrototypeOf(list.filter(call => meta(call).issued <= asOf), strictArray);
    }, change = `queued:${slot}`;
    return Object.defineProperty(calls, slot, { enumerable: true, get: Object.freeze(get) });
  }

  function callsTo(slot) {
    if (!run.bySlot.has(slot)) {
      const list = Object.setPrototypeOf([], strictArray), view = new Proxy(list, READ_ONLY);
      run.bySlot.set(slot, { list, view });
      behind.set(view, list);
    }
    return run.bySlot.get(slot);
  }

  // ---- Helpers. One that returns false leaves its reason in `why` ----

  let why = null;

  function blame(call, reason) {
    why = { call: call && meta(call).id, reason };
    return false;
  }

  const helpers = makeHelpers({ Call, meta, isCall, behind, occasional, show, blame, renderInHost, digestInHost, said: host.said });

  // ---- Entry points ----

  const MOST_COMPILED = 2000, compiled = new Map();

  // A run's names stand in its `scope`, which in a realm that is not frozen is the global object.
  function compile(text) {
    const known = run.compiled.get(text);
    if (known) return known;
    const source = `scope => { with (scope) return (() => { "use strict"; ${run.definitions};\nreturn (${text}\n); })(); }`;
    return run.compiled.set(text, (0, eval)(source)).get(text);
  }

  function compiledUnder(definitions) {
    if (compiled.size > MOST_COMPILED / 10 || compiled.get(definitions)?.size > MOST_COMPILED) compiled.clear();
    return compiled.get(definitions) ?? compiled.set(definitions, new Map()).get(definitions);
  }

  function define(name, value) {
    Object.defineProperty(run.scope, name, { value, configurable: true });
  }

  // A state or an input may hold far more than any check reads.
  function hardenFieldsOnReading(data) {
    if (data === null || typeof data !== "object" || Array.isArray(data)) return harden(data);
    for (const [name, part] of Object.entries(data))
      Object.defineProperty(data, name, { get: () => harden(part) });
    return Object.freeze(Object.setPrototypeOf(data, strictObject));
  }

  // Parsed only if an expression reads it.
  function defineData(name, { key, long }, names = []) {
    let value;
    const get = () => {
      reads.add(name);
      if (value === undefined) {
        value = key.length > SMALL || long ? hardenFieldsOnReading(parse(long ? fetchText(key) : key)) : harden(parse(key));
        if (value && typeof value === "object") declared.set(value, names);
      }
      return value;
    };
    Object.defineProperty(run.scope, name, { get, configurable: true });
  }

  function evaluate(text, whole, after) {
    reads = new Set();
    why = heard = null;
    asOf = after !== null && run.byId.has(after) ? run.byId.get(after).settled : Infinity;
    try {
      const value = compile(text)(run.scope);
      if (value === true) return [heard, ...reads]; // The usual answer, in short.
      if (value instanceof Call) why ??= { call: meta(value).id, reason: null };
      const json = whole || typeof value === "boolean" ? (stringify(value) ?? "null") : "null";
      return { json, shown: show(value), reads: [...reads], heard, ...why };
    } catch (thrown) {
      return { error: String(thrown?.message ?? thrown), reads: [...reads], heard };
    }
  }

  function newCall(id, slot, lane, target, body, tool) {
    if (body !== null) run.body = body; // Null repeats the last, and shares its parsing.
    const also = run.byId.get(id); // It may stand for several slots.
    return new Call({ id, slot, lane, target, tool, body: run.body, issued: ++run.clock, settled: Infinity, reply: null, error: null, also });
  }

  const updates = {
    queued(id, slot, lane, target, body, tool) {
      const call = newCall(id, slot, lane, target, body, tool), { list } = callsTo(slot);
      Object.defineProperty(list, list.length, { value: call, enumerable: true, writable: true, configurable: true });
      run.byId.set(id, meta(call));
    },
    settled(id, reply, error) {
      for (let known = run.byId.get(id); known; known = known.also) {
        known.settled = ++run.clock;
        known.reply = harden(reply);
        known.error = error;
      }
    },
    about: (...call) => define("call", newCall(...call)),
    done: () => ["call", "reply"].forEach(name => delete run.scope[name]),
    data: (name, text) => defineData(name, text, run.fields[name]),
  };

  // The runs of one program have the same. `calls` is frozen, and shows those of whichever run reads it.
  let setup = {};
  function setupOf(text) {
    if (setup.text === text) return setup;
    const { slots, fields, definitions } = parse(text);
    return (setup = { text, fields, definitions, calls: Object.freeze(slots.reduce(addSlot, Object.create(strictObject))) });
  }
  const NO_RESULT = { get: () => void reads.add("result"), configurable: true };

  const entries = {
    open(id, text) {
      const { fields, definitions, calls } = setupOf(text);
      run = {
        fields, definitions, compiled: compiledUnder(definitions), scope: isFrozen ? Object.create(null) : globalThis,
        byId: new Map(), bySlot: new Map(), clock: 0, body: null, strings: new Map(), room: ROOM, latest: {},
      };
      runs.set(id, run);
      define("calls", calls);
      Object.defineProperty(run.scope, "result", NO_RESULT);
    },

    evaluate(id, request) {
      run = runs.get(id);
      const { updates: news, expressions, whole, after } = parse(request);
      for (const one of news) updates[one[0]](one[1], one[2], one[3], one[4], one[5], one[6]);
      return stringify(expressions.map(text => evaluate(text, whole, after)));
    },

    close(id) {
      runs.delete(id);
      run = undefined;
    },
  };
  for (const [name, value] of Object.entries(helpers)) Object.defineProperty(globalThis, name, { value, configurable: true });
  freeze([Call, strictObject, strictArray]);
  return name => entries[name];
})
