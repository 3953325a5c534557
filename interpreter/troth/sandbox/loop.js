// The world that a delegation loop sees. Evaluates to a function that sets a realm up, and hands the host the driver.
// Nothing here is trusted: a loop that tampers with it can only misreport its own requests,
// and the host checks each request as reported.
(function (host) {
  "use strict";
  const { render: renderInHost, digest: digestInHost, options: OPTIONS, freeze } = host;
  const { parse, stringify } = JSON;
  const { getPrototypeOf, prototype: OBJECT } = Object, ARRAY = Array.prototype, { toStringTag } = Symbol, { isFinite } = Number;
  const NativePromise = Promise;
  const MOST_STEPS = 1000, MOST_WARNINGS = 20, MOST_LOG_LINES = 10000, MOST_LOG_CHARACTERS = 1000000;

  const handles = new WeakMap(); // a slot's boxed string -> its slot and position
  const failures = new WeakMap(); // an error thrown at the loop -> the call that failed

  // All that differs between the loops of one realm is here. `run` is the one that is taking a step.
  const runs = new Map();
  let run;
  const newRun = (state, watch, strict, frozen, repeats) => ({
    state, seen: { __compositeState: state, __controlState: state }, watch, strict, frozen,
    repeats, released: null, // for a twin: the functions that it does not call, and what they gave the real loop
    waiting: new Map(), issued: { __proto__: null },
    names: watch && { __proto__: null }, // a slot -> the names of what it holds
    spelt: watch && new Map(), // a string -> the slots that it stands for, once the loop has taken their names as text
    step: {}, // what it has done since the host last heard: its `requests`, `pieces`, `logs`, `warnings` and `released`
    ordinal: 0, lastBody: null, lastStack: null, middles: null, numbers: null,
    ending: null, refusal: null, fatal: null, printedObject: false, seed: 20231,
    logRoom: { lines: MOST_LOG_LINES, characters: MOST_LOG_CHARACTERS },
  });

  for (const name of ["__compositeState", "__controlState"])
    Object.defineProperty(globalThis, name, { get: () => run.seen[name], set: value => void (run.seen[name] = value) });
  for (const name of ["performance", "WeakRef", "FinalizationRegistry", "SharedArrayBuffer", "Atomics"])
    delete globalThis[name];
  Date.now = () => 0;
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    construct: (Native, given, target) => Reflect.construct(Native, given.length ? given : [0], target),
    apply: Native => new Native(0).toString(),
  });
  Math.random = () => (run.seed = (run.seed * 48271) % 2147483647) / 2147483647;

  // An error's frames would tell a loop which way it has come, and so what a secret has decided.
  const stackProperty = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
  const stackOf = Function.prototype.call.bind(stackProperty.get);
  Object.defineProperty(Error.prototype, "stack", { ...stackProperty, get() { return run.strict ? "" : stackOf(this); } });

  // No proof reckons with data that sets a prototype, so under one `__proto__` is written like any other key.
  const protoProperty = Object.getOwnPropertyDescriptor(OBJECT, "__proto__");
  Object.defineProperty(OBJECT, "__proto__", {
    ...protoProperty,
    set(value) {
      if (!run.frozen) return protoProperty.set.call(this, value);
      if (Object(this) === this) Reflect.defineProperty(this, "__proto__", { value, writable: true, enumerable: true, configurable: true });
    },
  });

  const nativeToString = Object.prototype.toString;
  Object.prototype.toString = function () {
    const text = nativeToString.call(this);
    run.printedObject ||= text === "[object Object]" || text === "[object Promise]";
    return text;
  };

  // A long string leaves once a step, in `pieces`, and requests refer to it there by number. Its middle is a piece of
  // its own, which serves again for a brief that is the same document between other words.
  const WORTH_A_PIECE = 2048, LONG = 65536, EDGE = 8192, MIDDLES_TRIED = 16;

  const outsidePair = (text, at) => at + ((text.charCodeAt(at) & 0xfc00) === 0xdc00);
  const piece = text => (run.step.pieces ??= []).push(text) - 1;

  function reference(text) {
    if (text.length < LONG) return `\0${(run.numbers ??= new Map()).get(text) ?? run.numbers.set(text, piece(text)).get(text)}`;
    const opening = text.slice(0, 3 * EDGE);
    const start = number => opening.indexOf(run.step.pieces[number].slice(0, 64));
    let middle = run.middles?.find(number => start(number) >= 0 && text.startsWith(run.step.pieces[number], start(number)));
    const at = middle === undefined ? outsidePair(text, EDGE) : start(middle);
    if (middle === undefined) {
      middle = piece(text.slice(at, outsidePair(text, text.length - EDGE)));
      run.middles = [middle, ...(run.middles ?? [])].slice(0, MIDDLES_TRIED);
    }
    return `\0${piece(copy(text.slice(0, at)))},${middle},${piece(copy(text.slice(at + run.step.pieces[middle].length)))}`;
  }

  // A slice would keep the whole of its string alive.
  const copy = text => parse(stringify(text));

  // Each slot's own value that a request passes on, with its path there.
  function slotsIn(value, path = []) {
    if (handles.has(value)) return [[path, handles.get(value).slot, handles.get(value).index]];
    if (value === null || typeof value !== "object") return [];
    return Object.keys(value).filter(key => typeof value[key] === "object").flatMap(key => slotsIn(value[key], [...path, Array.isArray(value) ? +key : key]));
  }

  const nameOf = Function.prototype.call.bind(String.prototype.valueOf);
  const spell = (name, slot) => run.spelt.set(name, (run.spelt.get(name) ?? new Set()).add(slot));

  class WatchedSlot extends String {
    valueOf() {
      if (handles.has(this)) spell(nameOf(this), handles.get(this).slot);
      return nameOf(this);
    }
    toString() {
      return this.valueOf();
    }
  }

  // The slots that a request passes on: by their own values, by their names as text, or by a literal.
  function reached(...values) {
    const found = new Set();
    stringify(values, (_, item) => {
      if (typeof item === "string") return run.spelt.get(item)?.forEach(slot => found.add(slot));
      if (handles.has(item)) found.add(handles.get(item).slot);
      else run.spelt.get(unboxed(item))?.forEach(slot => found.add(slot));
      return typeof unboxed(item) === "string" ? null : item;
    });
    return [...found];
  }

  // JSON.stringify would turn these into null or {} without a word.
  let sawSlot;
  function serialise(value, what, byReference = false) {
    sawSlot = false;
    return stringify(value, (key, item) => {
      let fault = typeof item;
      if (fault === "object") {
        if (item === null) return item;
        const prototype = getPrototypeOf(item);
        if (prototype === ARRAY || (prototype === OBJECT && item[toStringTag] === undefined)) return item;
        if (!(item instanceof String)) {
          fault = item[toStringTag] ?? (item instanceof Error ? "Error" : item instanceof RegExp && "RegExp");
          if (!fault) return item;
        } else {
          sawSlot ||= handles.has(item);
          fault = typeof (item = nameOf(item));
        }
      }
      if (fault === "string") return byReference && (item.length >= WORTH_A_PIECE || item[0] === "\0") ? reference(item) : item;
      if (fault === "boolean" || fault === "undefined" || (fault === "number" && isFinite(item))) return item;
      const advice = fault === "Promise" ? "await it first" : "use a plain string, number, list or object";
      throw new TypeError(`${what} holds ${fault === "number" ? item : fault}${key && ` at \`${key}\``}, which is not JSON; ${advice}`);
    });
  }

  const unboxed = value => (typeof value === "object" && value instanceof String ? nameOf(value) : value);
  const isObject = value => typeof value === "object" && !Array.isArray(value) && !(value instanceof String);

  const KNOWN_OPTIONS = new Set(OPTIONS);
  function demand(condition, message) {
    if (!condition) throw new TypeError(`rlm: ${message}`);
  }

  const NO_SLOT = { slot: "default" };
  function target(options) {
    if (!("use" in options)) return NO_SLOT;
    const { use } = options, handle = handles.get(use);
    if (handle) return handle;
    demand(!Array.isArray(use), "`use` is a whole list slot; pass one of its items");
    demand(typeof use === "string", `\`use\` is ${stringify(use)}; pass a slot that is bound`);
    return { slot: use, literal: true };
  }

  const isText = value => typeof unboxed(value) === "string";
  const isTurn = turn =>
    turn && ["user", "assistant"].includes(turn.role) && isText(turn.content) && Object.keys(turn).length === 2;

  // The options that make a call a conversation. Those that are unset or empty are left out of its body.
  function conversation({ messages, system, attach, tools, describe, max_steps }) {
    if ((messages ?? system ?? attach ?? tools ?? describe ?? max_steps) == null) return null;
    const parts = {}, listOf = (name, given) => {
      demand(given == null || Array.isArray(given), `\`${name}\` must be a list`);
      return given?.length ? (parts[name] = [...given]) : [];
    };
    demand(listOf("messages", messages).every(isTurn), 'each of `messages` must be { role: "user" or "assistant", content: text }');
    demand(system == null || isText(system), "`system` must be a string");
    if (system) parts.system = system;
    demand(listOf("attach", attach).every(file => isText(file?.digest)), "each of `attach` must be an input of the type `file`");
    for (const [name, given] of [["tools", tools], ["describe", describe]]) {
      const slots = listOf(name, given).flat();
      demand(slots.every(tool => handles.has(tool)), `each of \`${name}\` must be a tool slot that is bound`);
      if (slots.length) parts[name] = [...new Set(slots.map(tool => handles.get(tool).label))];
      else delete parts[name];
    }
    demand(!(parts.tools && parts.describe), "a call either offers `tools` or only has to `describe` them");
    const steps = max_steps ?? 1;
    demand(Number.isInteger(steps) && steps > 0 && steps <= MOST_STEPS, `\`max_steps\` must be a whole number from 1 to ${MOST_STEPS}`);
    if (parts.tools && max_steps) parts.max_steps = max_steps;
    return parts;
  }

  function nextLane(slot) {
    return (run.issued[slot] = (run.issued[slot] ?? 0) + 1);
  }

  // The calls of a fan-out are often alike, so a body or a stack that repeats the last is sent as null.
  function queue(request, whole, handlers) {
    const body = whole.length < LONG ? whole : reference(whole); // It may be a document in many short records.
    request.ordinal = ++run.ordinal;
    if (run.watch?.stateful.includes(request.slot)) request.state = stateForGuards();
    request.body = body === run.lastBody ? null : (run.lastBody = body);
    request.stack = request.stack === run.lastStack ? null : (run.lastStack = request.stack);
    (run.step.requests ??= []).push(request);
    run.waiting.set(run.ordinal, handlers);
  }

  // Calls the tools that a model asked for, all at once, and then gives it their results in a further turn.
  // No promise is involved, so nothing that a loop does can come between.
  function useTools(turn, exchange, wanted, routes) {
    const { request, parts } = exchange, results = routes.map(({ error }) => error && { error });
    const goOn = () => {
      if (results.every(Boolean)) queue({ ...request, continues: turn }, serialise({ ...parts, results }, "the request", true), exchange);
    };
    routes.forEach(({ slot, index, tool, id, error }, position) => {
      if (error) return;
      const settle = outcome => ((results[position] = outcome), goOn());
      const call = { brief: null, records: null, input: wanted?.[position]?.input ?? {}, schema: null, model: null, tool };
      queue({ slot, index, lane: nextLane(slot), stack: request.stack, tool_call: id }, serialise(call, "the arguments", true), {
        resolve: (result, beside) => settle({ result, ...beside }),
        reject: ({ message }) => settle({ error: message }),
      });
    });
    if (routes.every(({ error }) => error)) goOn();
  }

  // Most requests have nothing else, and `serialise` is slow for each value that it sees.
  const plainBody = (brief, records) =>
    `{"brief":${stringify(brief)},"records":${records && serialise(records, "the request", true)},"input":null,"schema":null,"model":null}`;

  globalThis.rlm = function rlm(brief = null, records = null, options = {}) {
    options ??= {};
    brief = unboxed(brief);
    demand(brief === null || typeof brief === "string", "the brief must be a string or null; pass data as `records`");
    demand(records === null || Array.isArray(records), "`records` must be a list or null; options go third");
    demand(isObject(options), "the options must be an object, such as { use: slot }");
    for (const key of Object.keys(options)) {
      if (KNOWN_OPTIONS.has(key)) continue;
      const fault = new TypeError(`rlm: unknown option \`${key}\`; choose from ${OPTIONS.join(", ")}`);
      if (run.strict) run.fatal ??= fault; // A loop that caught this would take it for the failure of a call.
      throw fault;
    }
    const printed = run.printedObject && brief?.match(/\[object (object|promise)\]/i);
    if (printed) {
      const advice = "await the value, then use JSON.stringify or pass it in `records`";
      const fault = new TypeError(`rlm: the brief contains "${printed[0]}"; ${advice}`);
      if (run.strict) run.fatal ??= fault;
      throw fault;
    }
    const { compositeState: input = null, schema = null } = options;
    const model = unboxed(options.model ?? null), named = unboxed(options.lane ?? null);
    if ((model ?? named ?? input ?? schema) !== null) {
      demand(model === null || typeof model === "string", "`model` must be a seat's name");
      demand(named === null || typeof named === "string" || Number.isFinite(named), "`lane` must be a string or a number");
      demand(input === null || isObject(input), "`compositeState` must be an object");
      demand(schema === null || isObject(schema), "`schema` must be a JSON Schema object");
    }
    const { slot, index, literal } = target(options);
    const more = conversation(options);
    const isPlain = (input ?? schema ?? model ?? more) === null && brief?.length < WORTH_A_PIECE && brief[0] !== "\0";
    const given = isPlain ? null : { brief, records, input, schema, model, ...more };
    const whole = isPlain ? plainBody(brief, records) : serialise(given, "the request", true);
    const handed = !isPlain && (sawSlot || handles.has(options.model)) ? slotsIn({ input, model: options.model }) : null;
    // A composite may give the name back in its result, and that then still stands for the slot.
    if (run.watch) handed?.forEach(([, slot, index]) => spell(run.names[slot][index], slot));
    const toComposite = run.watch?.composites.includes(slot) && [arguments[0], records, more?.messages, more?.system];
    const reaches = run.watch && (input || model || toComposite) && reached(input, options.model, ...(toComposite || []));
    // Later turns repeat the request as it is now, whatever becomes of the objects in it.
    const parts = more?.tools && parse(serialise(given, "the request")), count = nextLane(slot);
    const request = { slot, lane: named ?? count, stack: stackOf(new Error()) };
    if (index) request.index = index;
    if (literal) request.literal = true;
    if (handed) request.handed = handed;
    if (reaches?.length) request.reaches = reaches;
    return new NativePromise((resolve, reject) => queue(request, whole, parts ? { resolve, reject, request: { ...request }, parts } : { resolve, reject }));
  };

  globalThis.render = function render(name, data = {}) {
    const { text, error } = parse(renderInHost(serialise([name, data], "the template's data")));
    if (error !== undefined) throw new Error(error);
    return text;
  };

  // A function that an `except` names gets and gives copies, and runs as if in a run of its own, which has nothing.
  const release = (name, define) => (...given) => {
    const own = run, place = name + stackOf(new Error());
    try {
      if (own.repeats.includes(name)) {
        (own.step.released ??= []).push([place, null]);
        return parse(own.released.get(place).shift()).value;
      }
      const copies = Array.from({ ...parse(serialise({ ...given }, `what \`${name}\` is given`)), length: given.length });
      run = newRun(undefined, null, true, true, []);
      const text = serialise({ value: define()(...copies) }, `what \`${name}\` returns`);
      (own.step.released ??= []).push([place, text]);
      return parse(text).value;
    } catch (thrown) {
      throw (own.fatal ??= thrown instanceof Error ? thrown : new Error(String(thrown))); // Catching it would tell more.
    } finally {
      run = own;
    }
  };

  function hearOfReleases(released) {
    for (const [place, text] of released) ((run.released ??= new Map()).get(place) ?? run.released.set(place, []).get(place)).push(text);
  }

  globalThis.digest = function digest(text) {
    if (typeof text !== "string") throw new TypeError("digest() takes a string; use JSON.stringify");
    return digestInHost(stringify(text));
  };

  globalThis.warn = function warn(message) {
    const text = String(message);
    if ((run.step.warnings ??= []).length < MOST_WARNINGS) run.step.warnings.push({ message: text, stack: stackOf(new Error()) });
  };

  globalThis.refuse = function refuse(message) {
    run.refusal ??= new Error(message);
    throw run.refusal;
  };

  const logged = value => (value instanceof Error || typeof value !== "object" ? String(value) : stringify(value));
  const log = (...values) => {
    const line = values.map(logged).join(" ");
    if (!run.logRoom) return;
    (run.step.logs ??= []).push(line.slice(0, run.logRoom.characters));
    if (--run.logRoom.lines > 0 && (run.logRoom.characters -= line.length) > 0) return;
    run.step.logs.push("this loop has logged 10,000 lines or a million characters, and the rest is left out");
    run.logRoom = null;
  };
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  function snapshot() {
    const fields = { __proto__: null };
    for (const name of Object.keys(run.state)) if (name[0] !== "_") fields[name] = run.state[name];
    return serialise(fields, "the state");
  }

  // If it is not JSON at this moment, a guard that reads it throws.
  function stateForGuards() {
    try {
      return snapshot();
    } catch {
      return "null";
    }
  }

  function failure(thrown) {
    if (thrown instanceof Error) {
      const message = thrown.name === "Error" ? thrown.message : `${thrown.name}: ${thrown.message}`;
      const call = failures.get(thrown) ?? failures.get(thrown.errors?.[0]);
      const native = thrown instanceof InternalError || thrown instanceof RangeError;
      return { message: String(message), stack: String(stackOf(thrown)), call, native, refused: thrown === run.refusal, fatal: thrown === run.fatal };
    }
    return { message: typeof thrown === "string" ? thrown : String(stringify(thrown)), stack: "", empty: thrown === null };
  }

  function box(name, slot, index, label) {
    const handle = run.watch ? new WatchedSlot(name) : new String(name);
    handles.set(handle, { slot, index, label });
    return handle;
  }

  const driver = {
    start(id, body, setup) {
      const [input, slots, watch, strict, frozen, repeats, released] = parse(setup);
      const own = (run = newRun(input, watch, strict, frozen, repeats));
      runs.set(id, own);
      if (released.length) hearOfReleases(released);
      watch?.literals.forEach(slot => spell(slot, slot));
      for (const slot of slots) {
        const bound = input[slot];
        if (watch) run.names[slot] = typeof bound === "string" ? [bound] : bound;
        input[slot] = typeof bound === "string" ? box(bound, slot, 0, slot) : bound.map((name, at) => box(name, slot, at, `${slot}[${at}]`));
      }
      const fail = thrown => (own.ending = { thrown });
      try {
        body(release)().then(result => (own.ending = { result }), fail);
      } catch (thrown) {
        fail(thrown); // The definitions threw it.
      }
    },

    deliver(id, delivery) {
      run = runs.get(id);
      const { ordinal, reply, error, routes, beside, released } = parse(delivery);
      if (released.length) hearOfReleases(released);
      const call = run.waiting.get(ordinal);
      run.waiting.delete(ordinal);
      if (routes) return call && useTools(ordinal, call, reply?.$tools, routes);
      if (error === null) return call?.resolve(reply, beside);
      const thrown = new Error(error);
      if (reply !== null) thrown.result = reply;
      failures.set(thrown, ordinal);
      call?.reject(thrown);
    },

    // The binding cannot return a concatenated string, so this returns stringify's own.
    collect(watchState) {
      const { ending, step } = run;
      if (step.pieces) run.middles = run.numbers = run.lastBody = null;
      run.step = {};
      try {
        if (run.refusal ?? run.fatal) throw run.refusal ?? run.fatal;
        if (ending && "thrown" in ending) throw ending.thrown;
        if (ending) step.result = serialise(ending.result ?? null, "the result");
        if (ending || watchState) step.state = snapshot();
      } catch (thrown) {
        step.failure = failure(thrown);
      }
      return stringify(step);
    },

    close(id) {
      runs.delete(id);
      run = undefined;
    },
  };
  freeze([WatchedSlot, release]);
  return name => driver[name];
})
