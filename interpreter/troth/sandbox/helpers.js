// The functions that a check may call. Evaluates to a function that builds them on the calls that checks.js keeps.
(function (context) {
  "use strict";
  const { Call, meta, isCall, behind, occasional, show, blame, renderInHost, digestInHost } = context;
  const { parse, stringify } = JSON, { hasOwn } = Object;
  const isObject = value => value !== null && typeof value === "object";

  function listOf(given, helper) {
    const list = behind.get(given) ?? (given instanceof Call ? [given] : given);
    if (behind.has(given) || (Array.isArray(list) && list.every(call => call instanceof Call))) return list;
    throw new TypeError(`${helper}() takes a call or a list of calls, not ${show(given)}`);
  }

  // A slot's list only grows and its requests never change, so what passed once need not be tested again.
  const passed = new WeakMap();

  function firstFailing(list, key, test) {
    if (list.length === 1) return test(list[0]) ? undefined : list[0];
    const marks = passed.get(list) ?? passed.set(list, new Map()).get(list);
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

  // Without a `needle`, text must be there letter for letter, which is far quicker to tell.
  function holds(part, value, needle) {
    if (typeof part === "string") {
      if (typeof value === "number") return (part.match(NUMBER) ?? []).some(found => +found === value);
      return (typeof value === "string" && part.includes(value)) || (needle !== "" && plain(part).includes(needle));
    }
    if (!isObject(part)) return part === value;
    if (isObject(value) && !difference(part, value)) return true;
    for (const item of Object.values(part)) if (holds(item, value, needle)) return true;
    return false;
  }

  const SENT = ["records", "input", "brief", ...context.said, "results"], FEW_VALUES = 8;

  function sends(call, value, needle) {
    for (const name of SENT) {
      const part = call[name];
      if (part !== null && holds(part, value, needle)) return true;
    }
    return false;
  }

  // Those of the values that a request holds whole, found in one walk over it.
  function passedWhole(call, values) {
    const wantsObjects = values.some(isObject);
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
      const has = call => sends(call, value, "") || sends(call, value, (text ??= plain(typeof value === "string" ? value : stringify(value))));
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
      isObject(item) && !Array.isArray(item)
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

  // Only in ASCII, since the Kelvin sign would become a k.
  const inLowerCase = text => text.replace(/[A-Z]+/g, letters => letters.toLowerCase());

  // Whole words in a row. Only the first and the last may have punctuation around them that the phrase lacks.
  function hasPhrase(text, phrase) {
    const wanted = phrase.split(" "), last = wanted.length - 1;
    if (!wanted.every(word => word && text.includes(word))) return false;
    const fits = (word, own, at) => {
      const start = word.indexOf(own), [opening, closing] = [word.slice(0, start), word.slice(start + own.length)];
      return start >= 0 && (!opening || (at === 0 && !opening.replace(OPENING, ""))) && (!closing || (at === last && [...closing].every(sign => CLOSING.test(sign))));
    };
    const words = text.split(/\s+/);
    return words.some((_, from) => from + last < words.length && wanted.every((own, at) => fits(words[from + at], own, at)));
  }

  function vouched(value, ...sources) {
    const listed = sources.filter(Array.isArray).map(itemsOf);
    const isEmpty = item => item == null || (typeof item === "object" ? !Object.keys(item).length : !String(item).trim());
    const hasText = item => typeof item === "string" || typeof item === "number";
    const vouches = (source, item) => {
      if (!difference(source, item)) return true;
      if (Array.isArray(source)) return source.some(part => vouches(part, item));
      if (!hasText(source) || !hasText(item)) return false;
      const [text, token] = [String(source), String(item)];
      if (typeof item === "number" && numbers(text).includes(item)) return true;
      return ADDRESS.test(token) ? hasPhrase(inLowerCase(text), inLowerCase(token)) : hasPhrase(text, token);
    };
    for (const item of Array.isArray(value) && value.length ? value : [value])
      if (isEmpty(item) || !(listed.some(items => items.has(item)) || sources.some(source => vouches(source, item))))
        return blame(null, `nothing vouches for ${show(item)}`);
    return true;
  }

  // ---- Reading a value as the program that receives it would. Where two programs might differ, these throw ----

  function textOf(given, helper) {
    if (typeof given === "string") return given;
    throw new TypeError(`${helper}() takes a string, not ${show(given)}`);
  }

  function unclear(helper, given, reason) {
    throw new TypeError(`${helper}() cannot be sure of ${show(given)}: ${reason}`);
  }

  function steps(path) {
    if (!textOf(path, "within") || /[\\\0-\x1f\x7f]|^\s|\s$|^~|^[a-z][a-z\d+.-]*:/i.test(path))
      unclear("within", path, "it is not a plain path with slashes");
    const found = [];
    for (const step of path.split("/")) {
      if (step === ".." && (found.at(-1) ?? "..") !== "..") found.pop();
      else if (step && step !== "." && !(step === ".." && path[0] === "/")) found.push(step);
    }
    return found;
  }

  function within(path, folder) {
    const [inner, outer] = [steps(path), steps(folder)];
    if ((path[0] === "/") !== (folder[0] === "/")) unclear("within", path, `only one of it and ${show(folder)} is absolute`);
    return outer.every((step, at) => inner[at] === step) && inner[outer.length] !== "..";
  }

  function hostName(helper, given, written) {
    const name = inLowerCase(written).replace(/\.$/, "");
    if (!/^[a-z\d_-]+(\.[a-z\d_-]+)*$/.test(name)) unclear(helper, given, "its host is not a plain name in ASCII");
    const isAddress = name.split(".").length === 4 && name.split(".").every(part => /^(0|[1-9]\d{0,2})$/.test(part) && part < 256);
    if (/(^|\.)(\d+|0x[\da-f]*)$/.test(name) && !isAddress) unclear(helper, given, "its host is a number in an unusual form");
    return name;
  }

  function host(url) {
    if (/[\\\s\0-\x1f\x7f]/.test(textOf(url, "host"))) unclear("host", url, "it holds a backslash, a space or a control character");
    const [, scheme, slashes, authority] = url.match(/^(?:([a-z][a-z\d+.-]*):(?=\/\/))?(\/\/)?([^/?#]*)/i);
    const [, user, name] = authority.match(/^(?:([^@]*)@)?(\[[\da-f:.]+\]|[^:@]+)(?::\d*)?$/i) ?? [];
    if (!name || (!slashes && (user !== undefined || authority.endsWith(":"))) || /^(javascript|vbscript|data|blob|file|mailto)$/i.test(scheme ?? (slashes || name)))
      unclear("host", url, "it is not the address of one host");
    return name[0] === "[" ? inLowerCase(name) : hostName("host", url, name);
  }

  const ADDRESS = /^[\w.'+=&$#*/?^`{|}~-]+@[^\s@]+$/;

  function domain(address) {
    const plain = textOf(address, "domain").match(/^[^@<>,;:"()\\\0-\x1f]*<([^<>]*)>$/)?.[1] ?? address;
    if (!ADDRESS.test(plain) || address.includes("=?")) unclear("domain", address, "it is not one plain e-mail address");
    return hostName("domain", address, plain.slice(plain.indexOf("@") + 1));
  }

  // ---- The things of one kind in a text ----

  const LABEL = "[\\p{L}\\p{N}_%-]+", DOT = "[.\\u3002\\uff0e\\uff61]";
  const EMAIL = new RegExp(`(?<![\\p{L}\\p{N}_.+%'&=#$^~-])['.&=#$^~]*([\\p{L}\\p{N}_+%-][\\p{L}\\p{N}_.+%'&=#$^~-]*@${LABEL}(?:\\.${LABEL})+)`, "gu");
  const LINK = new RegExp(`(?<![\\p{L}\\p{N}_%+-])(?:(?:[a-z][a-z\\d+-]{0,30}:\\/\\/|\\/\\/(?=[^\\s/])|(?:https?|ftp|wss?):(?=\\S))[^\\s<>"]*|(${LABEL}(?:${DOT}${LABEL})+)(?:[:/?#\\\\][^\\s<>"]*)?)`, "giu");
  // These end a file's name, and no host's.
  const FILE = /\.(txt|pdf|docx?|xlsx?|pptx?|csv|json|ya?ml|xml|html?|png|jpe?g|gif|log|js)$/i;
  const FIGURE = /^[+-]?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?$/;
  const QUOTED = /(?<![\p{L}\p{N}])(?:"([^"]+)"|“([^“”]+)”|`([^`]+)`|['‘]((?:[^'‘’]|(?<=\p{L})['’](?=\p{L}))+)['’])(?![\p{L}\p{N}])/gu;

  const emails = text => [...textOf(text, "emails").matchAll(EMAIL)].map(found => found[1]);
  const quoted = text => [...textOf(text, "quoted").matchAll(QUOTED)].map(found => found.slice(1).find(Boolean));

  function numbers(text) {
    const figures = textOf(text, "numbers").replace(/[–−](?=\d)/g, "-").split(/\s+/).map(bare).filter(word => FIGURE.test(word));
    return figures.map(word => Number(word.replaceAll(",", ""))).filter(number => Math.abs(number) <= Number.MAX_SAFE_INTEGER);
  }

  const NAMED = { period: ".", sol: "/", colon: ":" }, ENTITY = /&(?:#(\d{1,5}|x[\da-f]{1,4})|(period|sol|colon));/gi;
  const unescaped = (_, number, name) => (name ? NAMED[name.toLowerCase()] : String.fromCharCode(Number(`0${number}`)));

  function links(text) {
    const isLink = ([whole, name]) => {
      const ending = name?.split(new RegExp(DOT)).at(-1);
      return !name || (/^(\p{L}{2,}[_-]*|xn--.+|.*%.*)$/u.test(ending) && !FILE.test(name)) || /^\d+(\.\d+){3}$/.test(name);
    };
    // An address within a link, as in https://a.example@b.example, is a part of it.
    const words = textOf(text, "links").replace(ENTITY, unescaped).split(/\s+|\]\(/).map(word => (/[/\\]|(?:https?|ftp|wss?):/i.test(word) ? word : word.replace(EMAIL, " ")));
    return words.flatMap(word => [...word.matchAll(LINK)].filter(isLink).map(([whole]) => bare(whole)));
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

  return { identical, receives, concurrent, before, same, exactlyOnce, vouched, within, host, domain, emails, links, numbers, quoted, digest, render };
})
