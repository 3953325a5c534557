// The context in which check expressions run: frozen data, strict about names, fed each call once.
// Evaluates to a function that builds one, and hands the host the entry points at the foot.
(function (renderInHost, digestInHost, fetchText, makeHelpers) {
  "use strict";
  const { parse, stringify } = JSON;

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

  const strictObject = strict(Object.prototype), strictArray = strict(Array.prototype);
  Object.setPrototypeOf(String.prototype, strictObject);
  Object.setPrototypeOf(Number.prototype, strictObject);

  // What is hard already is passed over. `Object.isFrozen` would walk the whole of a list to tell.
  function harden(value) {
    if (!Object.isExtensible(value)) return value;
    for (const item of Object.values(value)) if (typeof item === "object") harden(item);
    return Object.freeze(Object.setPrototypeOf(value, Array.isArray(value) ? strictArray : strictObject));
  }

  // ---- Requests. A long one is fetched when it is read, and its parts are kept while there is room ----

  const SMALL = 1024, NODE = 64, strings = new Map();
  let room = 40 * 2 ** 20, weight, latest = {};

  // Puts one copy in place of equal strings, and adds what is new to `weight`.
  function shared(value) {
    weight += NODE;
    if (typeof value === "string" && value.length > NODE) {
      const known = strings.get(value);
      if (known !== undefined) return known;
      weight += value.length;
      if (room > weight) strings.set(value, value);
    } else if (value !== null && typeof value === "object") {
      for (const key of Object.keys(value)) value[key] = shared(value[key]);
    }
    return value;
  }

  function partOf(body, name) {
    if (!body.long) return harden((body.parts ??= parse(body.key))[name]);
    if ((body.parts ??= new Map()).has(name)) return body.parts.get(name);
    if (latest.body !== body) latest = { body, parts: parse(fetchText(body.key)), read: new Set() };
    if (latest.read.has(name)) return latest.parts[name];
    latest.read.add(name);
    weight = 0;
    const part = (latest.parts[name] = harden(shared(latest.parts[name])));
    if (weight <= Math.max(room, SMALL)) {
      body.parts.set(name, part);
      room -= weight;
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

  let reads = new Set(), clock = 0, meta, isCall;
  // An expression may be tried as of an earlier tick. `heard` is the last call whose reply it has read.
  let asOf = Infinity, heard = null;

  // The parts of a request that most calls lack. They read as null, and are left out where a call is shown whole.
  const OCCASIONAL = ["messages", "system", "attach", "tools", "max_steps", "results", "tool"];
  const occasional = call => Object.fromEntries(OCCASIONAL.map(name => [name, call[name]]).filter(([, part]) => part !== null));

  class Call {
    #call;
    static {
      meta = call => call.#call;
      isCall = value => #call in value; // `instanceof` is slow through the strict prototypes.
      for (const name of OCCASIONAL) Object.defineProperty(this.prototype, name, { get() { return this.#asked(name) ?? null; } });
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

  const byId = new Map(), bySlot = new Map(), behind = new WeakMap();
  const calls = Object.create(strictObject);

  function addSlot(slot) {
    const list = Object.setPrototypeOf([], strictArray), refuse = () => { throw new TypeError("`calls` is read-only"); };
    const view = new Proxy(list, { set: refuse, defineProperty: refuse, deleteProperty: refuse });
    bySlot.set(slot, list);
    behind.set(view, list);
    const earlier = () => Object.setPrototypeOf(list.filter(call => meta(call).issued <= asOf), strictArray);
    const get = () => (reads.add(`queued:${slot}`), asOf === Infinity ? view : earlier());
    Object.defineProperty(calls, slot, { enumerable: true, get });
  }

  // ---- Helpers. One that returns false leaves its reason in `why` ----

  let why = null;

  function blame(call, reason) {
    why = { call: call && meta(call).id, reason };
    return false;
  }

  const helpers = makeHelpers({ Call, meta, isCall, behind, occasional, show, blame, renderInHost, digestInHost });

  // ---- Entry points ----

  const compiled = new Map();
  let stateFields, definitions, body;

  function define(name, value) {
    Object.defineProperty(globalThis, name, { value, configurable: true });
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
      if (value === undefined) value = hardenFieldsOnReading(parse(long ? fetchText(key) : key));
      if (value && typeof value === "object") declared.set(value, names);
      return value;
    };
    Object.defineProperty(globalThis, name, { get, configurable: true });
  }

  function evaluate({ text, want, after }) {
    reads = new Set();
    why = heard = null;
    asOf = byId.has(after) ? meta(byId.get(after)[0]).settled : Infinity;
    try {
      if (!compiled.has(text)) compiled.set(text, (0, eval)(`"use strict"; () => { ${definitions};\nreturn (${text}\n); }`));
      const value = compiled.get(text)();
      if (value instanceof Call) why ??= { call: meta(value).id, reason: null };
      const json = want === "value" || typeof value === "boolean" ? (stringify(value) ?? "null") : "null";
      return { json, shown: show(value), reads: [...reads], heard, ...why };
    } catch (thrown) {
      return { error: String(thrown?.message ?? thrown), reads: [...reads], heard };
    }
  }

  function newCall(known, given) {
    if (given !== null) body = given; // Null repeats the last, and shares its parsing.
    return new Call({ ...known, body, issued: ++clock, settled: Infinity, reply: null, error: null });
  }

  const entries = {
    open(setup) {
      const { slots, fields, data, shared } = parse(setup);
      [stateFields, definitions] = [fields.state, shared];
      slots.forEach(addSlot);
      for (const [name, json] of Object.entries(data)) defineData(name, { key: json }, fields[name]);
      const globals = { calls: Object.freeze(calls), ...helpers };
      for (const [name, value] of Object.entries(globals)) define(name, value);
      Object.defineProperty(globalThis, "result", { get: () => void reads.add("result"), configurable: true });
    },

    evaluate(updates, expressions) {
      for (const update of parse(updates)) {
        if (update.queued) {
          const call = newCall(update.queued, update.body), list = bySlot.get(update.queued.slot);
          Object.defineProperty(list, list.length, { value: call, enumerable: true, writable: true, configurable: true });
          byId.set(update.queued.id, [...(byId.get(update.queued.id) ?? []), call]); // It may stand for several slots.
        } else if (update.settled) {
          const { id, reply, error } = update.settled;
          for (const call of byId.get(id) ?? []) Object.assign(meta(call), { settled: ++clock, reply: harden(reply), error });
        } else if (update.about) define("call", newCall(update.about, update.body));
        else if (update.done) for (const name of ["call", "reply"]) delete globalThis[name];
        else defineData(update.name, update.data, update.name === "state" ? stateFields : []);
      }
      return stringify(parse(expressions).map(evaluate));
    },
  };
  return name => entries[name];
})
