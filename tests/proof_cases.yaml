# One loop a line, under each rule and the verdict that it must get. tests/proof_cases.py has the frame around them.
# `k` is any value, `s` a string, `n` an integer and `ks` a list of strings. `ask` calls `one`, and `other` calls `two`.
"hide: k, s, n, ks, input.k, rows.k from one":
  proved: |
    const out = []; for (const r of rows) { let a = await ask(r.text); if (a !== r.k) a = await other(r.text); out.push(a); }
    const counts = {}; for (const r of rows) { await ask(r.text); counts[r.k]++; }
    const counts = {}; for (const r of rows) { await ask(r.text); counts[r.k] ??= { n: 0 }; counts[r.k].n++; }
    const counts = {}; for (const r of rows) { const a = await ask(r.text); counts[r.k] = counts[r.k] || {}; counts[r.k][a] = 1; }
    const groups = {}; for (const r of rows) (groups[r.k] ||= []).push(await ask(r.text));
    for (const r of rows) await say(Object.fromEntries(Object.entries(r).filter(([key]) => key !== "k")));
    for (const r of rows) await say(Object.entries(r).filter(([key]) => !["k", "id"].includes(key)).join());
    const shut = new Set(["k"]), seen = {}; for (const [key, x] of Object.entries(input)) if (!shut.has(key)) seen[key] = x; say(seen);
    const seen = {}; for (const key in input) { if (key === "k") continue; seen[key] = input[key]; } say(seen);
    say(Object.keys(input).filter(key => key !== "k").map(key => input[key]));
    for (const r of rows) { const copy = JSON.parse(JSON.stringify(r)); delete copy.k; await say(copy); }
    const copy = JSON.parse(JSON.stringify(rows)); for (const r of copy) delete r.k; say(copy);
    rows.forEach(r => { delete r.k; }); say(rows);
    const o = {}; o[q] = { [s]: 1 }; for (const key in o) say(key);
    const o = {}; o[q].x = k; say(o[q].x);
    await Promise.all([other(s).then(() => k && other("More")).then(() => ask(q)), other(q)]);
    if ("\x61" === "a") await ask(q); else await ask(s);
    const tried = []; for (;;) { const a = await ask(q + tried); if (a === k) break; tried.push(a); }
    const { k, ...rest } = input; ask(JSON.stringify(rest));
    const { k, s, n, ks, input, rows, ...rest } = __compositeState; await ask(JSON.stringify(rest));
    if (!k) return; await ask(q);
    if (s.length > 9) refuse("too long"); await ask(q);
    for (const [i, x] of qs.entries()) { if (await ask(i + x) !== ks[i]) break; }
    let score = 0; for (const x of qs) if (await ask(x) === s) score++; return score;
    for (const row of rows) await ask(row.text);
    await ask(JSON.stringify(rows.map(({ k, ...rest }) => rest)));
    const copy = { ...input }; delete copy.k; await ask(JSON.stringify(copy));
    let x = k; x = "a"; await ask(x);
    const o = { a: k }; o.a = 1; await ask("" + o.a);
    const verdict = await other(s); await ask("" + verdict);
    try { await other(s, [{ k }]); } catch { await ask("again"); } await ask(q);
    await Promise.all(qs.map(async x => { const a = await ask(x); return a === k; }));
    await Promise.all(qs.map(async x => { s.trim(); k.trim(); await ask(x); }));
    if (k) await other("A"); await Promise.all(qs.map(async x => { await ask(x); await ask(x); }));
    const seen = new Set(), marks = new Map(); for (const x of qs) { seen.add(await ask([...seen].join())); marks.set(x, k); }
    switch (await ask(q)) { case "a": await ask("A"); break; case "b": await other(s); default: await ask("B"); }
    const again = async left => (await ask("" + left)) === s || again(left - 1); await again(3);
    class Quiz { at = 0; constructor(key) { this.key = key; } next() { return qs[this.at++]; } } await ask(new Quiz(k).next());
    const hide = x => () => x, key = hide(k), text = hide(q); key(); await ask(text());
    for (const [use, text] of [[one, q], [two, s]]) await rlm(text, null, { use });
    let done = false; for (let i = 0; !done && i < 3; i++) done = await ask("" + i) === s;
    await (ask(q)).catch(() => other(s));
    await rlm(s, null, { use: "fan-out", compositeState: { delegates: [two] } });
    await rlm(s, [{ about: String(one) }], { use: two, model: q });
    try { await ask(q); } finally { await other(s); }
    await ask("" + [k, q].length);
  possible leak: |
    say(Object.entries(input).filter(([key]) => key !== "id"));
    say(Object.entries(input).filter(([key], at) => key !== "k" && at < 2));
    say(Object.keys(input).map(key => 0));
    say(Object.keys(input).findIndex(key => key === "text"));
    let count = 0; for (const key in input) count++; say(count);
    for (const key of Object.keys(input)) { if (key === "k") break; await ask(key); } await ask("End");
    const keys = Object.keys(input); keys.length = 2; say(keys.filter(key => key !== "k"));
    const shut = new Set(["k"]); shut.delete(q); say(Object.entries(input).filter(([key]) => !shut.has(key)));
    const shut = ["k"]; shut.pop(); say(Object.entries(input).filter(([key]) => !shut.includes(key)));
    say(Object.keys(input).filter(key => key !== "k").map(key => ({ secret: k })[key]));
    const copy = JSON.parse(JSON.stringify([input, input])); delete copy[0].k; say(copy[1]);
    const copy = JSON.parse(JSON.stringify({ a: input, b: input })); delete copy.a.k; say(copy.b);
    const copy = JSON.parse(JSON.stringify(input)); delete copy.k; say(input);
    say(JSON.parse(JSON.stringify({ a: k ? 1 : undefined })));
    for (const r of q ? rows : "") delete r.k; const some = q ? rows : ""; for (const r of some) delete r.k; say(rows);
    let f; for (let i = "a"; (f = () => { i = s; }); ) { f(); await ask(i); break; }
    const seen = { a: 1 }; for (const key in k ? input : seen) if (key === "a") v = key; var v; say(v);
    const loop = {}; if (k) loop.self = loop; risk(() => JSON.parse(JSON.stringify(loop)));
    say([...new Set(k ? qs : null)]);
    const last = rows.pop(); for (const r of rows) delete r.k; say(last);
    const some = rows.slice(1); for (const r of some) delete r.k; say(rows);
    for (const r of rows) { if (q) delete r.k; } say(rows);
    const o = {}; o[q] = { use: one }; rlm(s, null, o);
    await rlm("Hi", null, { model: k ? "big" : "small" }).catch(error => ask(error.message));
    await rlm("Hi", null, { model: k ? "big" : "small" }).then(() => ask("Up"), () => ask("Down"));
    await other(s).catch(error => ask(error.message));
    await Promise.all(qs.map(x => other(x).then(() => k && other("More")).then(() => ask(x))));
    const o = {}; o[s] = input[q]; await Promise.all([Promise.resolve(o).then(() => ask("A")), ask("B"), later(() => ask("C"))]);
    if ("\u0061" === "a") await ask(s);
    let n = 0; for (const q of qs) if (await ask(q + n) === k) n++;
    try { await ask(q); } catch { ask(JSON.stringify(input)); }
    if (k) return ask("A"); ask("B");
    if (k) ask("A"); if (!k) ask("B");
    for (let i = 0; ; i++) if (i === k) return ask("It is " + i);
    const f = () => ask("A"), g = () => ask("B"); (k ? f : g)();
    const r = qs.map(q => ({ q })); ask((k ? r[0] : r[1]).q);
    const rows = Array(3).fill([]); rows[0].push(k); ask("" + rows[1]);
    qs.filter(q => q !== k).forEach((q, i) => ask(i + q));
    let s = "a"; try { JSON.parse(k); s = "b"; } catch {} ask(s);
    const re = /a/g; re.test(k); ask("" + re.lastIndex);
    if (k) Math.random(); ask("" + Math.random());
    const p = other("A"), p2 = other("B"), never = new Promise(() => {}); ask(await Promise.race([k ? p : never, p2]));
    # Slots that are handed on.
    rlm("It is " + k, null, { use: "fan-out", compositeState: { delegates: [one] } });
    rlm("It is " + k, null, { use: "fan-out", compositeState: { delegates: [String(one)] } });
    rlm("It is " + k, null, { use: "fan-out", compositeState: { delegates: ["one"] } });
    rlm("It is " + k, null, { use: two, model: one });
    rlm("It is " + k, null, { use: two, model: `${one}` });
    rlm("It is " + k, null, { use: "one" });
    rlm("It is " + k, null, { use: q.trim() });
    rlm(q, null, { use: k ? one : two });
    rlm(q, [k], { use: one });
    rlm(q, null, { use: one, schema: { title: s } });
    ask(await rlm(q, null, { use: k ? two : "child" }));
    ask(await rlm(q, null, { use: two, lane: n }));
    later(() => { __compositeState.last = 1; }); rlm(s, null, { use: two, model: __compositeState.one });
    rlm(s, null, { use: two, model: await new Promise(resolve => resolve(one)) });
    # Operators.
    say(typeof k);
    say(!s);
    say(k === 1);
    say(k == null);
    say([k] == "a");
    say(n < 3);
    say(-n);
    say(s in input);
    say("k" in input);
    say(k instanceof Error);
    say(k ?? 1);
    say(k?.a);
    say(s ? 1 : 2);
    say(s && 1);
    let x = 1; s || x++; say(x);
    let x = 1; k ?? x++; say(x);
    let x = 1; k?.[x++]; say(x);
    let x = 1; const { a = x++ } = { a: k }; say(x);
    const e = new Error(s); say(`${e}${(e.message = "")}`);
    say(delete ks[n]);
    # Objects.
    say(input.hasOwnProperty("k"));
    say(Object.hasOwn({ [s]: 1 }, "a"));
    say(Object.keys(input));
    say(Object.values(input));
    say(Object.values({ [s]: 1, a: 2 }).length);
    say(Object.entries(input).length);
    say(Object.entries({ a: k })[0][1]);
    say(Object.keys({ ...input, k: 1 }));
    input.k = 1; say(Object.keys(input));
    say({ ...(k ? { a: 1 } : { a: 2 }) }.a);
    say({ ...(k ? { [q]: 1 } : { [q]: 2 }) }.a);
    say(Object.keys({ ...ks }));
    say({ ...ks.map(() => 1) }[1]);
    say({ a: 1, [s]: 2 }.a);
    say(Object.keys({ [s]: 1, a: 2 }));
    say({ a: 1, b: 2 }[s]);
    say({ a: 1, b: 2 }[k ? "a" : "b"]);
    say(input[q]);
    const o = { x: s }, maybe = q.length > 5 && o; maybe.x = "hidden"; say(o);
    const e = new Error("a"); e.message = "b"; say({ message: s, ...e });
    say({ index: s, ...(q.match(/q/g) ?? refuse("No match")) }.index);
    say(Array(3).fill("x", 0, n).filter(() => true).length);
    const each = qs.values(), [first] = k ? each : []; say([...each]);
    const marks = { none: 0 }; for (const x of qs) if (x === k) marks[x] = 1; say(Object.keys(marks));
    const l = []; l[-1] = s; say(l["-1"]);
    const l = []; l["-1"] = 1; l[-1] = s; say({ ...l }["-1"]);
    const each = [k ? 1 : [], [], []].values(); try { new Map(each); } catch {} say([...each].length);
    const p = Promise.resolve(1); say(Promise.resolve(k ? p : 1) === p);
    say(new Error(s).toString());
    say(Object.keys(Object.assign({}, { [s]: 1 })));
    say({ ...qs.filter(x => x === k) }[1]);
    const o = { a: 1 }; o[s] = 2; say(o.a);
    const o = {}; o[s] = 1; say(Object.keys(o));
    const o = { a: 1, b: 2 }; if (k) { delete o.a; o.a = 1; } say(Object.keys(o));
    const a = { x: 1 }, b = { x: 1 }; (k ? a : b).x = 2; say(a.x);
    const a = { x: k }, b = { x: k }; (q ? a : b).x = 2; say(a.x);
    const all = qs.map(() => ({ x: k })); all[0].x = 1; say(all[1].x);
    const o = {}; o[q] = { a: k }; say(o.a);
    say(Object.fromEntries([[s, 1]]).a);
    say(Object.keys(Object.fromEntries(ks.map(() => ["a", 1]))));
    say(Object.assign({}, { a: k }).a);
    say(Object.assign({}, { [q]: k }).a);
    say(Object.keys(Object.assign({ a: 1 }, k ? { b: 1, c: 1 } : { c: 1, b: 1 })));
    say(Object.assign({ a: k }, q ? { a: 1 } : {}).a);
    say(new Error("a", { cause: k }).cause);
    say(JSON.parse(s).a);
    say(JSON.stringify(1, () => k));
    say(JSON.stringify({ a: 1 }, ks));
    say(JSON.stringify([1], null, n));
    let x; JSON.stringify({ a: { b: k } }, (key, value) => (x = value)); say(x);
    say(render("show", { x: k }));
    for (const key in input) say(key);
    # Lists.
    say(ks.length);
    say(qs[n]);
    say(qs.at(n));
    say(qs.slice(n).length);
    say(qs.filter(x => x === k)[0]);
    say(qs.filter(x => x === k).at(0));
    say(qs.filter(x => x === k).map(() => 1).length);
    say(qs.filter(x => x === k)[qs.length - 1]);
    say([...qs.filter(x => x === k)].length);
    say([1, 2].flatMap(x => (k ? [x] : [])).length);
    say([k].flat().length);
    say([[[k]]].flat(2).length);
    say([[1]].flat(n)[0]);
    say([1].concat(k).length);
    say([1].concat(...ks).length);
    say(qs.includes(k));
    say([k].includes(1));
    say(qs.indexOf("a", n));
    say(qs.filter(x => x === k).includes("a"));
    say(qs.join(s));
    say([k].join());
    say(qs.filter(x => x === k).join());
    say(qs.find(x => x === k));
    say(qs.some(x => x === k));
    say(qs.filter(x => x === k).some(() => true));
    let turns = 0; qs.every(x => (turns++, x === k)); say(turns);
    let last; [k, 1].findLast(x => { last = x; }); say(last);
    say(qs.reduce((sum, x) => sum + (x === k), 0));
    say(qs.filter(x => x === k).reduce(x => x));
    say([k, 1].reduceRight((_, x) => x, 0));
    say([...qs].sort((a, b) => (a === k) - (b === k)));
    say([[s, 1], ["b", 2]].sort()[0][1]);
    say([k, 1].sort(() => 0).findIndex((_, i, all) => i));
    say(qs.toSorted(k ? undefined : () => -1));
    const l = [1, 2]; if (k) l.reverse(); say(l[0]);
    const l = [1, k]; l.reverse(); say(l[0]);
    const l = [1, k]; l.shift(); say(l[0]);
    const l = [1, 2]; l.splice(n, 1); say(l[0]);
    say([1, 2].splice(n).length);
    const l = [1]; l.splice(0, 0, k); say(l[0]);
    const l = [1, 2]; l.fill(0, n); say(l[0]);
    const l = [1, 2]; l.length = n; say(l[1]);
    const l = []; l[n] = 1; say(l.length);
    const l = []; l.push(...ks.map(() => 1)); say(l.length);
    const l = [1]; l.push(...qs.filter(x => x === k)); say(l.push(1));
    const l = []; (k ? l : []).push(1); say(l.length);
    const l = []; l[q] = k; say(l.a);
    say(Array(n).length);
    say(Array.from({ length: n }).length);
    say(Array.from({ length: 1, 0: k })[0]);
    say(Array.from(s, () => 1).length);
    Array.from({ length: 2 }, () => say(k));
    say(Array.from([1], k ? () => 2 : undefined));
    say(Array.isArray(k));
    say(((...all) => all.length)(...s));
    const [a] = qs.filter(x => x === k); say(a);
    const [a] = k ? [1] : [2]; say(a);
    const each = qs.values(); for (const x of each) if (x === k) break; say([...each]);
    const l = [1]; for (const x of l) { say(x); if (l.length < 2) l.push(k); }
    for (const x of qs.filter(x => x === k)) say(x);
    let turns = 0; for (const x of ks) turns++; say(turns);
    # Strings and patterns.
    say(s.length);
    say(s[0]);
    say(q.includes(s));
    say(q.split(s).length);
    say(q.split("", n).length);
    say(q.search(new RegExp(s)));
    say(q.match(s));
    say([...s.matchAll(/a/g)].length);
    say(q.replace("a", s));
    say(q.replace(s, "a"));
    say(q.replace("a", () => s));
    say(q.replace("a", k ? () => 1 : () => 2));
    let turns = 0; s.replace(/a/g, () => turns++); say(turns);
    s.replace(/(a)/, (_, part) => say(part));
    const re = /a/y; s.replace(re, ""); say(re.test(q));
    const re = /a/g; re.test(q); if (k) q.replace(re, ""); say(re.lastIndex);
    say(/a/.exec(s));
    say(Number.isNaN(k));
    say(Number(s));
    say(Math.max(...ks.map(() => 1)));
    # Maps and sets.
    say(new Set(ks).size);
    say(new Set([s, "a"]).size);
    say(new Set(k ? undefined : [1]).size);
    say(new Map([[s, 1]]).get("a"));
    say(new Map([["a", k]]).get("a"));
    say(new Map([["a", 1]]).get(s));
    say(new Map(ks.map(() => ["a", 1])).size);
    say(new Set(qs).has(s));
    say(new Set().add(s).size);
    say(new Map().set(s, 1).has("a"));
    say([...new Map().set({ k }, 1).keys()]);
    const set = new Set(qs); set.delete(s); say(set.size);
    const set = new Set(qs); if (k) set.clear(); say(set.size);
    const map = new Map([["a", 1]]); map.delete(s); map.forEach((_, key) => say(key));
    new Set([{ k }]).forEach((_, item) => say(item));
    # Whether it throws.
    risk(() => k.a);
    risk(() => { const {} = k; });
    risk(() => { k.a = 1; });
    try { null[s]; } catch (error) { say(error.message); }
    try { JSON.parse(s + "{"); } catch (error) { say(error.message); }
    risk(() => { (k ? 1 : {}).a = 1; });
    risk(() => `${k}`);
    risk(() => (k ? "a" : 1).trim());
    risk(() => new Map([1].filter(() => k)));
    risk(() => [{ toString: 1 }].filter(() => k).join());
    risk(() => [{ toString: 1 }, {}].filter(() => k).sort());
    risk(() => console.log(...[{ toString: 1 }].filter(() => k)));
    risk(() => { const o = {}; o.a = o; JSON.stringify(o, ks); });
    risk(() => "a" in k);
    risk(() => 1 instanceof (k ? Error : 1));
    risk(() => [...k]);
    risk(() => k.trim());
    risk(() => (k ? () => 1 : 1)());
    risk(() => [].map(k ? () => 1 : 1));
    risk(() => [].filter(k ? () => 1 : 1));
    risk(() => [].flatMap(k ? () => 1 : 1));
    risk(() => [].forEach(k ? () => 1 : 1));
    risk(() => [].some(k ? () => 1 : 1));
    risk(() => [].reduce(k ? () => 1 : 1, 0));
    risk(() => [].sort(k ? () => 1 : 1));
    risk(() => Array.from([], k ? () => 1 : 1));
    risk(() => new Set().forEach(k ? () => 1 : 1));
    risk(() => new Promise(k ? () => 1 : 1));
    risk(() => [1].filter(() => k).reduce(() => 1));
    risk(() => q.repeat(n));
    risk(() => q.match(s));
    risk(() => q.matchAll(k ? /a/ : /a/g));
    risk(() => q.replaceAll(k ? /a/ : /a/g, ""));
    risk(() => q.split(k));
    risk(() => new RegExp(s));
    risk(() => Array(n));
    risk(() => Array.from({ length: n }));
    risk(() => new Map([k]));
    risk(() => { [].length = n; });
    risk(() => { const o = { a: 1 }; o[s] = 1; o.hasOwnProperty("a"); });
    risk(() => { const l = []; l[q + s] = null; return [...l]; });
    risk(() => render(s));
    risk(() => console.log(k));
    risk(() => { const o = {}; o.a = k ? o : 1; JSON.stringify(o); });
    risk(() => JSON.stringify(1, () => k));
    risk(() => other(k));
    risk(() => other(q, k));
    risk(() => other(q, [1 / n]));
    risk(() => other(q, [k ? new Error() : 1]));
    risk(() => other(q, [k ? () => 1 : 1]));
    risk(() => rlm(q, null, { use: two, [s]: null }));
    risk(() => { switch (k) { case 1: let x; case 2: x; } });
    risk(() => { switch (k) { case 1: let x; case 2: x = 1; } });
    risk(() => { if (k) throw 1; });
    risk(() => { const down = left => (left > 0 ? down(left - 1) : 0); down(n); });
    try { let t = "x"; for (;;) t += t; } catch { say(s); }
    let x; try { x = s; for (let i = 0, t = "x"; i < 31; i++) t += t; } catch { say(x); }
    try { await rlm(q, null, { use: two, schema: { enum: [s] } }); } catch (error) { say(error.message); }
    # Functions and control.
    const fs = qs.map(x => () => x); say(fs[n]());
    const fs = qs.map(x => () => say(x)); fs[n]();
    const f = () => { if (k) return 1; return 2; }; say(f());
    let x = 1; const get = () => x; x = k; say(get());
    const fs = []; for (let i = k; fs.length < 2; i = 0) fs.push(() => i); say(fs[0]());
    const count = (left, sum) => (left > 0 ? count(left - 1, sum + 1) : sum); say(count(n, 0));
    const f = x => (x ? say(x) : k ? f(1) : f(2)); f();
    const f = function g(x) { return x ? say(x) : g(k); }; f();
    class Box { constructor(x) { this.x = x; } get() { return this.x; } } say(new Box(k).get());
    class A { x = 1; } class B { x = 2; } say(new (k ? A : B)().x);
    let x = 1; block: { if (k) break block; x = 2; } say(x);
    for (const x of qs) { if (x === k) continue; say(x); }
    for (;;) { if (await ask(q) === k) break; } await ask("Done");
    try { if (k) return; await ask("A"); } finally { await ask("B"); }
    switch (k) { case 1: await ask("A"); default: await ask("B"); }
    let a = 1, b = 1, c = 1; for (const x of qs) { say(a); a = b; b = c; c = k; }
    var x = 1; { var x = k; } say(x);
    # Tasks.
    await Promise.all(qs.map(async x => { if (await ask(x) !== k) await ask("Again"); }));
    later(() => ask("A")); if (k) return ask("B"); await other("C");
    later(() => ask("A")); if (k) await other("B"); await ask("C");
    later(() => ask("A")); await (k ? other("B") : 1); await ask("C");
    later(() => ask("A")); await (async () => { if (k) return other("B"); })(); await ask("C");
    later(() => ask("A")); await Promise.all(ks.map(() => other("B"))); await ask("C");
    const p = (async () => { if (k) await other("B"); })(); later(() => ask("A")); await p; await ask("C");
    const p = other("A"); if (k) await other("B"); p.then(() => ask("C")); later(() => ask("D"));
    const p = other("A"); if (k) await other("B"); say(await Promise.race([other("C"), p]));
    const wait = async left => left && wait(left - 1); later(() => ask("A")); await wait(n); await ask("B");
    let x = 1; later(() => say(x)); x = k; await other("A"); x = 1; await other("B");
    const o = { x: 1 }; later(() => say(o.x)); o.x = k; await other("A");
    const o = { x: 1 }; later(() => { o.x = k; }); o.x = 1; await other("A"); say(o.x);
    const o = { x: 1 }; later(() => { o.x = 2; }); if (k) await other("A"); const { x } = o; await Promise.resolve(); return x > 1 ? ask("B") : ask("C");
    const l = []; later(() => l.push(1)); if (k) await other("A"); await rlm(q, l, { use: one });
    let x = 1; (async () => { if (k) await other("A"); x = 2; })(); await other("B"); say(x);
    let x = 1; (async () => { if (k) for (;;) await other("A"); x = 2; })(); await other("B"); say(x);
    let x = 1; (async () => { if (k) { x = 2; for (;;) await other("A"); } })(); say(x);
    const inner = { x: 1 }, outer = {}; later(() => { outer.inner = inner; }); await other("A"); outer.inner.x = k; say(inner.x);
    const o = {}; later(() => { o.n = 1; say(o.inner.x); }); const inner = { x: 1 }; o.inner = inner; inner.x = k;
    const o = { x: 1 }; (async () => { if (k) await other("A"); o.x = 2; })(); await other("B"); say(o.x);
    const p = k ? Promise.reject(1) : Promise.reject(2); try { await p; } catch (x) { say(x); }
    const p = (async () => { if (k) throw 1; throw 2; })(); try { await p; } catch (x) { say(x); }
    const p = (async () => { if (k) return 1; if (q) throw 0; return 2; })(); say(await p);
    const l = []; (async () => { if (k) await other("A"); l.push(1); })(); await other("B"); say(l.length);
    let settle; const p = new Promise(resolve => { settle = resolve; }); (async () => { if (k) await other("A"); settle(1); })(); later(() => settle(2)); say(await p);
    const p = later(() => ask("A")); if (k) return p; await ask("B");
    later(() => ask("A")); try { if (k) return other("B"); } catch {} await ask("C");
    const fail = async () => { throw 1; }; await Promise.all(qs.map(async x => { if (x === s) try { await fail(); } catch {} await ask(x); }));
    later(() => ask("A")); const p = k ? Promise.reject(1) : 1; try { await Promise.all([p, other("B")]); } catch {} await ask("C");
    const o = { x: 1 }; (async () => { if (k) await 0; o.x = 2; })(); say(o.x);
    let open; new Promise(resolve => { open = resolve; }).then(() => ask("A")); if (k) open(); await other("B"); await ask("C");
    say(await new Promise(resolve => { if (k) resolve(1); resolve(2); }));
    say(await new Promise(() => { throw k; }).catch(x => x));
    say(await (k ? Promise.resolve(1) : Promise.resolve(2)));
    say(await (k ? Promise.reject(1) : Promise.reject(2)).catch(x => x));
    const p = (async () => { if (k) throw 1; })(); try { await p; } catch { await ask("A"); } await ask("B");
    const p = (async () => { if (k) throw 1; })(); p.then(() => ask("A"), () => ask("B"));
    const p = (async () => { if (k) throw 1; throw 2; })(); p.catch(say);
    const p = (async () => { if (k) return 1; throw 2; })(); say((await Promise.allSettled([p]))[0].status);
    say(await other("A").then(k ? () => 1 : null));
    await other("A").finally(() => say(k));
    say(await Promise.resolve(k).finally(() => 1));
    say((await Promise.all(ks.map(() => 1))).length);
    say(await Promise.all([(async () => { if (k) await other("A"); throw 1; })(), other("B")]).catch(x => x));
    say(await Promise.any([Promise.reject(k)]).catch(error => error.errors));
    try { await Promise.all([other("A"), later(() => ask("B"))]); } catch {} if (k) await other("C"); await ask("D");
    await Promise.all([other("A"), later(() => ask("B"))]).catch(() => 0); if (k) await other("C"); await ask("D");
    await Promise.all([(async () => { later(() => ask("A")); })()]); if (k) await other("B"); await ask("C");
    await Promise.all([(async () => { k.a; await ask("A"); })(), later(() => ask("B")), await other("C")]);
    await Promise.allSettled([(async () => { k.a; await ask("A"); })(), later(() => ask("B"))]);
    for (const x of qs) { try { await Promise.all([other(x), later(() => ask(x))]); } catch { continue; } if (k) await other("A"); return ask("B"); }
    const f = async () => { try { return later(() => ask("A")); } finally { if (k) await other("B"); await ask("C"); } }; await f();
  unknown: |
    class A {} say([...new A()]);
    class A {} say(Array.from(new A()));
    class A {} rlm(q, null, new A());
    const f = () => 1; f[q].x = k; say(f[q].x);
    class A {} new A()[q].x = k;
    const o = { toString: qs[q] };
    ask(JSON.stringify({ toJSON: () => k }));
    ask("" + { toString() { return s; } });
    const o = {}; o[q] = () => k; ask("" + o);
    const l = []; l.join = () => s; ask("" + l);
    class A { valueOf() { return n; } } say(+new A());
    say(Object.fromEntries([[q, () => k]]));
    await { then: resolve => resolve(say(k)) };
    eval("say(k)");
    Function("x", "return x")(k);
    globalThis.rlm(s);
    new Proxy({}, {});
    try { qs.map(Promise.resolve); } catch {}
    say(0x1n);
    say({ get a() { return k; } }.a);
    function* all() { yield k; } say([...all()]);
    (function () { say(arguments[0]); })(k);
    say(new Error().stack);
    say(q.constructor);
    (function () { this.rlm(s); })();
    say(this);
    qs[q](k);
    input[q].call(1);
    q.replace("a", input[q]);
    JSON.stringify(1, input[q]);
    JSON.parse("1", () => say(k));
    say.x = k;
    say.call(null, k);
    qs.copyWithin(0, n);
    q.bold();
    new say();
    Map();
    class A { constructor() { return input; } } say(new A());
    class A extends Error {}
    undeclared = k;
    const walk = x => [x.map(walk)]; walk(k);
    later(() => say(x)); const x = k; await other("A");
    Object.assign({}, ...rows);
    say(/a/d.exec(q).indices);
    new RegExp(q, q);
    (() => { { function say() { ask(s); } } say(1); })();
    let a = 1; { let \u0061 = k; say(a); }
    say(k +);
    say(1) <!-- k

"isolate: s from one":
  proved: |
    await other(s); await ask("" + await other(q));
    if (!await other(s)) return; await ask(q);
  possible leak: |
    say(await other(s));
    say(await other("" + await other(s)));
    try { await other(s); } catch { await ask("A"); } await ask("B");
    later(() => ask("A")); try { await Promise.all([other(s), other("B")]); } catch {} await ask("C");

"hide: two from one":
  proved: |
    const a = await ask(q); await other("" + a); await ask("" + a);
    try { await other(q); } catch { await ask("It failed"); }
    if (await other(q) === "yes") await ask(q);
  possible leak: |
    say(await other(q));
    try { await other(q); } catch (error) { say(error.message); }
    say(await rlm(q, null, { use: "fan-out", compositeState: { delegates: [two] } }));
    say(await rlm(q, null, { model: String(two) }).catch(error => 0));
    try { await rlm(q, null, { model: two }); } catch (error) { say(error.message); }

"hide: two.k from one":
  proved: |
    const { k, text } = await other(q); say(text);
    const reply = await other(q); say((typeof reply === "string" ? JSON.parse(reply) : reply).text);
    say((await other(q)).map(item => item.text));
  possible leak: |
    try { say(JSON.parse(await other(q)).text); } catch { await ask("Send JSON"); } input.k;
    say((await other(q)).k);
    say(await other(q));
    say((await other(q)).length);
    say((await other(q))[0]);
    say((await other(q))[qs.length]);
    say((await other(q)).trim());
    say(await other(q) === "a");
    say({ ...await other(q) }[0]);
    for (const letter of await other(q)) say(letter === "a");
    say((await other(q)).map(item => item.k));
    say(JSON.parse(await other(q)).k);
    const reply = await other(q); try { JSON.parse(reply); } catch (error) { say(error.message); }
    const a = await other(q), b = await other(q); a.push(JSON.stringify({ text: b.k })); say(JSON.parse(a).text);

"hide: s from one[left]":
  proved: |
    await ask(s, "right"); await ask(q, "left"); await ask(s);
    if (s) await ask(q, "right"); await ask(q, "left");
  possible leak: |
    await ask(s, "left");
    await ask(s, q);
    await ask(q, s ? "left" : "right");
    await rlm(s, null, { use: two, model: one, lane: "right" });
  unknown: |
    await ask(s, "lfet");
    await ask(s, "right"); "left";

"hide: s from one[2]":
  proved: |
    await ask(s); await ask(q); await ask(s);
  possible leak: |
    await ask(q); await ask(s);
    for (const x of qs) await ask(s);
    later(() => ask(q)); await other(q); await ask(s); await ask(q);
    await rlm(q, null, { use: q ? one : two }); await ask(q); await ask(s);
    if (s) await ask(q, "aside"); await ask("A"); await ask("B");

"hide: input.typo from one":
  unknown: |
    await ask(q);

"independent: one":
  proved: |
    for (let i = 0; i < 3; i++) { const said = await ask(q, i + 1); await ask(said, i + 1); }
    const again = async (lane, note = "", left = 2) => { const said = await ask(note, lane); return left && again(lane, said, left - 1); }; qs.map((x, i) => again(i));
    await Promise.all(qs.map(x => ask(x)));
    for (const x of qs) if (await ask(x) === "stop") break;
    await ask("" + await ask(q, "a"), "a");
    for (const lane of qs) await ask("" + await ask(q, lane), lane);
    await Promise.all(qs.map(async (x, i) => { const said = []; while (said.push({ a: await ask(JSON.stringify(said), i + 1) }) < 3); return said; }));
    await Promise.all(qs.map(async lane => { if (await ask(q, `in-${lane}`)) await ask("Why?", `in-${lane}`); }));
  possible leak: |
    for (let i = 0; i < 3; i++) { const said = await ask(q, i); i++; await ask(said, i); }
    let said = ""; for (let i = 0; i < 3; i++) said = await ask(said, i);
    say(await ask(q));
    await ask("" + await ask(q, "a"), "b");
    await ask("" + await ask(q, "a"));
    await ask("" + await ask(q, k), k);
    let last; for (const lane of qs) last = await ask("" + last, lane);
    let last; for (const x of qs) { await ask("" + last?.a, last?.lane ?? x); last = { a: await ask(q, x), lane: x }; }
    let lane = q; const a = await ask(q, lane); lane += 1; await ask("" + a, lane);
    const l = [1]; const a = await ask(q, `${l}`); l.push(2); await ask("" + a, `${l}`);
    const base = qs.length, c = { next: base }, a = await ask(q, c.next++); await ask("" + a, c.next);
    const a = await ask(q, q + 1); await ask("" + a, q + 2);
    const said = []; await Promise.all(qs.map(async lane => { said.push(await ask(q, lane)); await ask("" + said, lane); }));
    for (const lane of qs) { if (await ask(q, lane)) await ask("A", "judge"); }
    if (await ask(q)) await ask("A"); await ask("B");
    if (await ask(q, "a")) await ask("Why?", "a"); await ask("A"); await ask("B");
    await rlm("" + await ask(q, "a"), null, { use: two, model: one, lane: "a" });
"hide: k, s, input.k from result":
  proved: |
    await other(s); return q;
    const { k, ...rest } = input; return rest;
    if (!k) refuse("It is needed"); return other(s);
    if (k) return q; throw new Error("No");
  possible leak: |
    return input;
    if (k) return 1; return 2;
    if (k) return 1;
    return other(q).then(() => s.length);
    const out = {}; try { return out; } finally { out.s = s; }
    const out = []; Promise.resolve().then(() => out.push(s)); return out;
    try { return Promise.resolve(s); } catch {}
