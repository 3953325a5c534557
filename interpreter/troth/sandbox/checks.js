// The context in which check expressions run: frozen data, strict about names, fed each call once.
// Evaluates to a function that builds one, and hands the host the entry points at the foot.
(function (renderInHost, digestInHost, fetchText) {
  "use strict";
  const { parse, stringify } = JSON, { hasOwn } = Object;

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

  function harden(value) {
    if (value === null || typeof value !== "object") return value;
    for (const item of Object.values(value)) if (typeof item === "object") harden(item);
    return Object.freeze(Object.setPrototypeOf(value, Array.isArray(value) ? strictArray : strictObject));
  }

  // `Object.isFrozen` would walk the whole of a list, each time that it is read.
  const hardenOnce = value => (Object.isExtensible(value) ? harden(value) : value);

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
    if (!body.long) return hardenOnce((body.parts ??= parse(body.key))[name]);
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

  function listOf(given, helper) {
    const list = given instanceof Call ? [given] : (behind.get(given) ?? given);
    if (behind.has(given) || (Array.isArray(list) && list.every(call => call instanceof Call))) return list;
    throw new TypeError(`${helper}() takes a call or a list of calls, not ${show(given)}`);
  }

  // A slot's list only grows and its requests never change, so what passed once need not be tested again.
  const passed = new WeakMap();

  function firstFailing(list, key, test) {
    if (!passed.has(list)) passed.set(list, new Map());
    const marks = passed.get(list);
    let next = marks.get(key) ?? 0;
    while (next < list.length && test(list[next])) next++;
    marks.set(key, next);
    return list[next];
  }

  function difference(x, y) {
    if (x === y) return null;
    if (!x || !y || typeof x !== "object" || typeof y !== "object" || Array.isArray(x) !== Array.isArray(y))
      return { path: "", x, y };
    if (isCall(x)) x = x.toJSON();
    if (isCall(y)) y = y.toJSON();
    const keys = Object.keys(x);
    if (Array.isArray(x) && x.length !== y.length) return { path: ".length", x: x.length, y: y.length };
    for (const key of keys) {
      const part = x[key], has = hasOwn(y, key);
      if (has && part === y[key]) continue;
      const found = has ? difference(part, y[key]) : { path: "", x: part, y: undefined };
      if (found) return { ...found, path: (Array.isArray(x) ? `[${key}]` : `.${key}`) + found.path };
    }
    const others = Object.keys(y), extra = others.length > keys.length ? others.find(key => !hasOwn(x, key)) : undefined;
    return extra === undefined ? null : { path: `.${extra}`, x: undefined, y: y[extra] };
  }

  function contrast({ path, x, y }) {
    if (typeof x === "string" && typeof y === "string") {
      let shared = 0;
      while (x[shared] === y[shared]) shared++;
      if (shared > 40) [x, y] = [x, y].map(text => `…${text.slice(shared - 30)}`);
    }
    return `${path && `at ${path.replace(/^\./, "")}: `}${show(x)} against ${show(y)}`;
  }

  function same(x, y) {
    const found = difference(x, y);
    return !found || blame(null, `the values differ ${contrast(found)}`);
  }

  function identical(given) {
    const list = listOf(given, "identical");
    const asked = call => ({ target: call.target, model: call.model, brief: call.brief, records: call.records, input: call.input, ...occasional(call) });
    const unlike = call => {
      const [a, b] = [meta(list[0]), meta(call)];
      return a.target === b.target && a.body.key === b.body.key ? null : difference(asked(list[0]), asked(call));
    };
    const odd = firstFailing(list, identical, call => !unlike(call));
    return !odd || blame(odd, `${show(list[0])} and ${show(odd)} differ ${contrast(unlike(odd))}`);
  }

  // Text as it reads, however many times it was JSON-encoded or indented.
  const plain = text =>
    text.replace(/(?:\\+[nrt]|\s)+/g, " ").replace(/\\+| ?([{}[\],:]) ?/g, "$1").trim();

  const NUMBER = /(?:(?<!\w)-)?\d+(?:\.\d+)?(?:e[+-]?\d+)?/g;

  function holds(part, value, needle) {
    if (typeof part === "string") {
      if (typeof value === "number") return (part.match(NUMBER) ?? []).some(found => +found === value);
      return (typeof value === "string" && part.includes(value)) || (needle() !== "" && plain(part).includes(needle()));
    }
    if (!difference(part, value)) return true;
    return part !== null && typeof part === "object" && Object.values(part).some(item => holds(item, value, needle));
  }

  const SENT = ["records", "input", "brief", "messages", "system", "attach", "results"], FEW_VALUES = 8;

  // Those of the values that a request holds whole, found in one walk over it.
  function passedWhole(call, values) {
    const isObject = value => value !== null && typeof value === "object", wantsObjects = values.some(isObject);
    const keyOf = value => (wantsObjects && isObject(value) ? stringify(value) : value);
    const wanted = Map.groupBy(values, keyOf), found = new Set();
    const waiting = SENT.map(part => call[part]).filter(part => part !== null);
    while (waiting.length) {
      const part = waiting.pop(), key = keyOf(part);
      for (const value of wanted.get(key) ?? []) if (!difference(part, value)) found.add(value);
      wanted.delete(key);
      if (isObject(part)) for (const item of Object.values(part)) waiting.push(item);
    }
    return found;
  }

  function receives(given, ...values) {
    const list = listOf(given, "receives");
    if (!values.length) throw new TypeError("receives() needs a value to look for");
    const whole = list.length === 1 && values.length > FEW_VALUES ? passedWhole(list[0], values) : null;
    return values.every(value => {
      if (value === undefined && list.length) throw new TypeError("receives() was given undefined");
      if (whole?.has(value)) return true;
      let text;
      const needle = () => (text ??= plain(typeof value === "string" ? value : stringify(value)));
      const has = call => SENT.some(part => call[part] !== null && holds(call[part], value, needle));
      let known; // A body that has it, for the calls that share that body.
      const lacking = firstFailing(list, value, call => meta(call).body === known || (has(call) && (known = meta(call).body)));
      return !lacking || blame(lacking, `${show(lacking)} does not hold ${show(value)}`);
    });
  }

  const earliest = (list, time) => list.reduce((best, call) => (meta(call)[time] < meta(best)[time] ? call : best));

  function concurrent(given) {
    const list = listOf(given, "concurrent");
    const first = list.length && earliest(list, "settled");
    const late = list.find(call => meta(call).issued > meta(first).settled);
    return !late || blame(late, `${show(late)} was issued after ${show(first)} had settled`);
  }

  function before(earlier, later) {
    const [a, b] = [listOf(earlier, "before"), listOf(later, "before")];
    if (!b.length) return true;
    const first = behind.has(later) ? b[0] : earliest(b, "issued");
    const open = a.find(call => meta(call).settled > meta(first).issued);
    return !open || blame(first, `${show(first)} was issued before ${show(open)} had settled`);
  }

  function exactlyOnce(found, expected) {
    if (!Array.isArray(found) || !Array.isArray(expected)) throw new TypeError("exactlyOnce() takes two lists");
    const sorted = (_, item) =>
      item && typeof item === "object" && !Array.isArray(item)
        ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
        : item;
    const counts = new Map(expected.map(item => [stringify(item, sorted), 0]));
    for (const item of found) {
      const key = stringify(item, sorted);
      if (!counts.has(key)) return blame(null, `${show(item)} was not expected`);
      if (counts.get(key)) return blame(null, `${show(item)} appears more than once`);
      counts.set(key, 1);
    }
    for (const [key, count] of counts) if (!count) return blame(null, `${key} is missing`);
    return true;
  }

  // Signs that may be part of a value, as in -5, ./a or @b, stay on a token.
  const OPENING = /^[\p{Ps}\p{Pi}\p{Sc}"'`<*_¿¡#–—]+/u, CLOSING = /[\p{Pe}\p{Pf}\p{Sc}"'`>*_.,;:!?…。、，；：！？–—]/u;
  function bare(token) {
    let end = token.length;
    while (end && CLOSING.test(token[end - 1])) end--;
    return token.slice(0, end).replace(OPENING, "");
  }

  const itemsOfData = new WeakMap();

  // A list's items as a set. That of frozen data serves again.
  function itemsOf(list) {
    const items = itemsOfData.get(list) ?? new Set(list.flat(Infinity));
    if (!Object.isExtensible(list)) itemsOfData.set(list, items);
    return items;
  }

  function vouched(value, ...sources) {
    const listed = sources.filter(Array.isArray).map(itemsOf);
    const isEmpty = item => item == null || (typeof item === "object" ? !Object.keys(item).length : !String(item).trim());
    const hasText = item => typeof item === "string" || typeof item === "number";
    const vouches = (source, item) => {
      if (!difference(source, item)) return true;
      if (Array.isArray(source)) return source.some(part => vouches(part, item));
      const [text, token] = hasText(source) && hasText(item) ? [String(source), String(item)] : [];
      return text?.includes(token) && text.split(/\s+/).some(word => word === token || bare(word) === token);
    };
    for (const item of Array.isArray(value) && value.length ? value : [value])
      if (isEmpty(item) || !(listed.some(items => items.has(item)) || sources.some(source => vouches(source, item))))
        return blame(null, `nothing vouches for ${show(item)}`);
    return true;
  }

  function digest(text) {
    if (typeof text !== "string") throw new TypeError("digest() takes a string; use JSON.stringify");
    return digestInHost(stringify(text));
  }

  function render(name, data = {}) {
    const answer = parse(renderInHost(stringify([name, data])));
    if ("error" in answer) throw new Error(answer.error);
    return answer.text;
  }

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
      Object.defineProperty(data, name, { get: () => hardenOnce(part) });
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
      const globals = { calls: Object.freeze(calls), identical, receives, concurrent, before, same, exactlyOnce, vouched, digest, render };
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
