"""Random loops that use every construct and built-in which the prover models.

In a form, a capital letter after `$` stands for an expression: Text, Number, Boolean, List, Object, Any or Promise.
`$S` is a few statements and `$R` the same within a loop's body. `$I` is a fresh number, and `$J` the latest of those.
"""

import re

FORMS = {
    "T": """
        t1 ¦ t2 ¦ q ¦ "a" ¦ "b" ¦ "" ¦ `${$A}-` ¦ ($T + $A) ¦ String($A) ¦ (typeof $A) ¦ ($B ? $T : $T) ¦ ($T || $T)
        $T.trim() ¦ $T.trimStart() ¦ $T.trimEnd() ¦ $T.toLowerCase() ¦ $T.toUpperCase() ¦ $T.toString() ¦ $T.valueOf()
        $T.slice($N) ¦ $T.substring($N) ¦ $T.substr($N) ¦ $T.charAt($N) ¦ $T.concat($A) ¦ $T.toLocaleLowerCase()
        $T.toLocaleUpperCase() ¦ $T.repeat($N % 3) ¦ $T.padStart($N % 4, $T) ¦ $T.padEnd($N % 4) ¦ $T.normalize()
        $T.replace($T, $T) ¦ $T.replace(re, $T) ¦ $T.replace(sticky, "") ¦ $T.replaceAll("a", $T)
        $T.replace(/./g, x => { $C; return $A; }) ¦ $L.join($T) ¦ $L.toString() ¦ $N.toFixed($N % 3) ¦ $O.toString()
        $N.toPrecision(2) ¦ $N.toString() ¦ $N.toLocaleString() ¦ JSON.stringify([$A]) ¦ JSON.stringify($O, $L)
        JSON.stringify($O, (key, x) => { $C; return key ? $T : x; }) ¦ btoa($T) ¦ atob(btoa($T)) ¦ encodeURI($T)
        encodeURIComponent($T) ¦ decodeURI($T) ¦ decodeURIComponent($T) ¦ String.fromCharCode($N)
        String.fromCodePoint(97 + $N % 2) ¦ render("show", { x: $T }) ¦ digest($T)
        hint(s) ¦ hint(s, $T) ¦ hint($T) ¦ tagged($A) ¦ String(new Error("e")[$B ? "stack" : "name"])
        (warn($T), "w") ¦ new Error($T).message ¦ (t1 = $T) ¦ (t2 += $T)
        TypeError($T).message ¦ String(new RangeError($T)) ¦ String(new SyntaxError($T))
    """,
    "N": """
        n1 ¦ n2 ¦ 0 ¦ 1 ¦ 2 ¦ $T.length ¦ $L.length ¦ ($N + $N) ¦ ($N * $N % 5) ¦ ($N & 1) ¦ (+$B) ¦ n1++ ¦ (n2 -= $N)
        ($B ? $N : $N) ¦ $T.indexOf($T) ¦ $T.lastIndexOf($T) ¦ $T.localeCompare($T) ¦ ($T.charCodeAt(0) | 0)
        ($T.codePointAt(0) | 0) ¦ $T.search(re) ¦ re.lastIndex ¦ sticky.lastIndex ¦ map.size ¦ set.size
        $L.indexOf($A) ¦ $L.lastIndexOf($A) ¦ $L.findIndex(x => $X) ¦ $L.findLastIndex(x => $X) ¦ l1.push($A)
        l2.unshift($A) ¦ (Number($A) || 0) ¦ (parseInt($T) || 0) ¦ (parseFloat($T) || 0) ¦ Math.max($N, $N)
        Math.floor(Math.random() * 9) ¦ Date.now() ¦ (Number.parseInt($T) | Number.parseFloat($T)) ¦ down($N % 3, 0)
    """,
    "B": """
        b1 ¦ true ¦ false ¦ !$A ¦ ($A === $A) ¦ ($A !== $A) ¦ ($A == $A) ¦ ($A != null) ¦ ($N < $N) ¦ ($T >= $T)
        ($T === "a") ¦ ($B && $B) ¦ ($B || $B) ¦ $T.includes($T) ¦ $T.startsWith($T) ¦ $T.endsWith($T) ¦ re.test($T)
        sticky.test($T) ¦ new RegExp($T).test($T) ¦ $L.includes($A) ¦ $L.some(x => $X) ¦ $L.every(x => $X) ¦ ($T in $O)
        $O.hasOwnProperty($T) ¦ Object.hasOwn($O, $T) ¦ map.has($A) ¦ set.has($A) ¦ map.delete($A) ¦ set.delete($A)
        Array.isArray($A) ¦ ($A instanceof Error) ¦ ($A instanceof Box) ¦ Boolean($A) ¦ isNaN($T) ¦ isFinite($T)
        Number.isNaN($A) ¦ Number.isFinite($A) ¦ Number.isInteger($A) ¦ Number.isSafeInteger($A) ¦ delete o1[$T]
        delete o2.a ¦ (b1 ||= $B)
    """,
    "L": """
        l1 ¦ l1 ¦ l2 ¦ l2 ¦ qs ¦ [] ¦ [$A] ¦ [$A, $A] ¦ [...$L, $A] ¦ [...$T] ¦ ($B ? $L : $L) ¦ $L.map(x => $X)
        $L.map((x, i) => i) ¦ $L.map(String) ¦ $L.filter(x => $X) ¦ $L.filter(Boolean) ¦ $L.flatMap(x => $X) ¦ $L.flat()
        $L.flat($N) ¦ $L.slice($N) ¦ $L.concat($A) ¦ $L.sort() ¦ $L.sort((x, y) => $N)
        $L.toSorted((x, y) => +$X - 0.5)
        $L.reverse() ¦ $L.toReversed() ¦ $L.splice($N, 1) ¦ $L.toSpliced($N, 0, $A) ¦ $L.fill($A, $N) ¦ $T.split($T)
        Array($N & 3).fill($A) ¦ new Array($A, $A) ¦ Array.of($A) ¦ Array.from($L) ¦ [...$L.keys()] ¦ [...$L.values()]
        Array.from({ length: $N % 3 }, (x, i) => $X) ¦ [...$L.entries()] ¦ Object.keys($O) ¦ Object.values($O)
        Object.entries($O) ¦ [...map] ¦ [...map.keys()] ¦ [...map.values()] ¦ [...set.entries()] ¦ [...new Set($L)]
        [...new Map($L.map(x => [$X, $X]))] ¦ ($T.match(re) ?? []) ¦ (re.exec($T) ?? []) ¦ [...$T.matchAll(re)]
        Object.keys(item).filter(x => !["a"].includes(x)).map(x => $O[x]) ¦ Object.entries(item).filter(x => $X) ¦ rows
        [...cursor] ¦ [...($B ? cursor : $L)] ¦ Array(3).fill(1, $N)
        ((...rest) => rest)(...$L) ¦ (([, ...rest]) => rest)($L)
    """,
    "O": """
        o1 ¦ o1 ¦ o2 ¦ o2 ¦ ({}) ¦ ({ a: $A }) ¦ ({ a: $A, b: $A }) ¦ ({ [$T]: $A }) ¦ ({ ...$A, a: $A })
        ({ b: $A, ...$O }) ¦ ($B ? $O : $O) ¦ (({ a, ...rest }) => rest)($O) ¦ Object.assign($O, $O) ¦ box ¦ new Box($A)
        Object.fromEntries($L.map(x => [$X, $X])) ¦ JSON.parse(JSON.stringify($O)) ¦ item
        Object.fromEntries(Object.entries($O).filter(([key]) => key !== "a")) ¦ ($O[$T] ??= {})
        (x => (delete x.a, x))(JSON.parse(JSON.stringify($O)))
    """,
    "A": """
        $T ¦ $T ¦ $T ¦ $N ¦ $N ¦ $B ¦ $L ¦ $O ¦ v1 ¦ v1 ¦ v2 ¦ null ¦ undefined ¦ $O.a ¦ $O.b ¦ $L[0] ¦ $L[$N] ¦ $O[$T]
        $A?.a ¦ $A?.[0] ¦ ($A ?? $A) ¦ ($A && $A) ¦ $L.at($N) ¦ $T.at($N) ¦ l1.pop() ¦ l2.shift() ¦ $L.find(x => $X)
        $L.findLast(x => $X) ¦ $L.reduce((sum, x) => sum + $X, "") ¦ $L.reduceRight((sum, x) => $X, $A) ¦ map.get($A)
        f($A) ¦ g($A) ¦ ($B ? f : g)($A) ¦ box.take() ¦ JSON.parse($T) ¦ (v1 = $A) ¦ (v2 ??= $A) ¦ (void $A, $A)
        ((x = $A) => x)($A) ¦ (({ a = $A }) => a)($O) ¦ (([x]) => x)(cursor) ¦ kept() ¦ __compositeState.note
    """,
    # The last request. One that plainly leaks shows whether the prover gets as far as the loop does.
    "E": """
        $A ¦ $A ¦ v1 ¦ [t1, t2] ¦ [n1, n2, b1] ¦ [l1, l2] ¦ [o1, o2] ¦ [...map, ...set] ¦ v2 ¦ k ¦ ($B ? k : 0)
        ($A ? 0 : k) ¦ Object.keys(o1) ¦ Object.keys(o2) ¦ [l1.length, l2.length] ¦ [map.size, set.size] ¦ (typeof v1)
        [...map.keys()] ¦ [re.lastIndex, sticky.lastIndex] ¦ [...cursor].length ¦ [o1.a, o2.b] ¦ l2[0] ¦ kept() ¦ 0 ¦ 1
    """,
    "X": "x ¦ x ¦ $A ¦ $B ¦ (x === $A) ¦ (f(x), $A) ¦ (n1++, x)",
    "P": """
        ask($A) ¦ ask($A) ¦ ask($T) ¦ other($I, $A) ¦ other($I, $T) ¦ p1 ¦ work($A) ¦ ($B ? $P : $P)
        Promise.resolve($A)
        (async () => { $S; return $A; })() ¦ $P.then(x => $X) ¦ $P.then(async x => { $S; }, x => $X) ¦ $P.catch(x => $X)
        $P.finally(() => { $C; }) ¦ Promise.all([$P, $P]) ¦ Promise.allSettled([$P, $P]) ¦ Promise.race([$P, $P])
        Promise.any([$P, $P]) ¦ Promise.all($L.map(async x => { $S; return $X; })) ¦ Promise.all($L.map(x => ask($X)))
        ($B ? Promise.reject($A) : $P) ¦ new Promise((resolve, reject) => { $P.then(resolve, reject); $C; }) ¦ gate
        retry($N % 3) ¦ kid("picky", $I, $A) ¦ kid("slow", $I, $T) ¦ kid("relay", $I, $A, { to: two })
        kid("relay", $I, $T, { to: $B ? one : two }) ¦ kid("chain", $I, $T, { first: two, second: one })
        kid("chain", $I, $T, { first: one, second: one }) ¦ other($I, $T.repeat(9000))
        kid("naming", $I, 0, { to: one }).then(model => rlm("ask " + $T, null, { model }))
        rlm("$I " + $T, null, { use: two, model: $B ? "two" : "down" }) ¦ $P.catch(x => ask(x?.message))
        $P.then(() => ask(1), () => ask(2)) ¦ ask($A, $B ? "y" : "z") ¦ ask($T, "y").then(x => ask(x, "y"))
    """,
    # A statement that does not wait.
    "C": """
        t1 = $T ¦ t2 = $T ¦ n1 = $N ¦ n2++ ¦ b1 = $B ¦ v1 = $A ¦ v2 = $A ¦ l1 = $L ¦ l1.push($A) ¦ $L.push($A) ¦ o1 = $O
        o1.a = $A ¦ o2.b = $A ¦ $O.a = $A ¦ $O[$T] = $A ¦ l2[$N & 3] = $A ¦ l1.length = $N & 1 ¦ map.set($A, $A)
        set.add($A) ¦ map.clear() ¦ set.clear() ¦ [v1, v2] = $L ¦ ({ a: v1, b: o1.a } = $O) ¦ box.give($A) ¦ $A
        $L.forEach(x => { $C; }) ¦ map.forEach((x, y) => { $C; }) ¦ set.forEach(x => { v1 = $X; }) ¦ console.log($A)
        console.info($T), console.warn($T), console.error($T), console.debug($T) ¦ __compositeState.note = $A
        if ($B) { $C; } ¦ if ($A) { $C; } else { $C; } ¦ try { $C; $C; } catch (x) { v2 = x?.message; } ¦ open($A)
        if ($B) throw $A ¦ { const own = $A; kept = () => own; } ¦ if ($B && $B) refuse($T)
        { var old = $A; v1 = old; } ¦ for (const x of rows) delete x.a ¦ o2[$T] = o2[$T] || $A ¦ o2[$T].a = $A
        for (const x in item) { if (x === "a") continue; o2[x] = item[x]; }
    """,
    "S": """
        $C ¦ $C ¦ $C ¦ $C; $S ¦ $C; $S ¦ $S; $S ¦ await $P ¦ v1 = await $P ¦ t1 = await ask($T) ¦ p1 = $P ¦ $P
        if ($B) { $S; } ¦ if ($A) { $S; } else { $S; } ¦ if ($B) return $A ¦ if ($B) return $P
        for (let i = 0; i < 2; i++) await ask(await ask($T, i + 1), $N + 1) ¦ try { await $P; } catch { await ask(3); }
        for (let i = 0; i < 2; i++) await ask(await ask($T, i + 1), i + 1)
        if (s === "a") { $C; } ¦ if (!k) { $S; } ¦ if (!k) return $P ¦ try { k.trim(); $C; } catch { $C; } ¦ o1[$T] = 1
        try { await (async () => { $C; throw 1; })(); } catch {} ¦ ($B && $O).a = $A
        $P.then(() => ask(0)); $S ¦ other($I).then(() => { $C; })
        for (let i = 0; i < 3; i++) { $R; } ¦ for (let i = 0; i < $N % 3; i++) { kept = () => i; $R; }
        for (const x of [...$L]) { v1 = x; $R; } ¦ for (const x in $O) { t2 = x; $R; } ¦ for (const x of cursor) { $R; }
        { let w = 0; while (w++ < 3 && $B) { $R; } } ¦ { let w = 0; do { $R; } while (++w < 3 && $B); }
        out$I: for (const x of qs.slice(0, 2)) for (const y of [1, 2]) { if ($B) continue out$J; $R; }
        try { $S; } catch { $S; } ¦ try { $S; } catch (x) { v2 = x?.message ?? x; } ¦ try { $S; } finally { $S; }
        switch ($A) { case "a": $S; case $A: $S; break; default: $S; }
    """,
    "R": "$S ¦ $S; $R ¦ if ($B) break; $S ¦ $S; if ($B) break ¦ if ($B) continue; $S ¦ await ask($A); if ($B) break",
}
# Where the secret may stand, in place of any other expression of the kind.
SECRETS = {
    "T": ["String(k)", "s", "item.a?.toString()"],
    "N": ["String(k).length", "s.length"],
    "B": ["!k", '(s === "a")'],
    "A": ["k"],
}

FRAME = """const { one, two, q, qs, item, rows } = __compositeState;
$K
let t1 = "a", t2 = "", n1 = 0, n2 = 1, b1 = false, v1, v2 = null, l1 = [], o1 = { a: "a" }, kept = () => 0, open;
const l2 = ["b", "a"], o2 = {}, map = new Map(), set = new Set(["a"]), re = /a/g, sticky = /./y, cursor = qs.values();
class Box { held = 0; constructor(x) { this.a = x; } give(x) { this.held = x; } take() { return this.held; } }
const box = new Box(1);
const down = (left, sum) => (left > 0 ? down(left - 1, sum + left) : sum);
const ask = (x, lane) => rlm("ask " + JSON.stringify(x), null, { use: one, lane: lane ?? $Z });
const other = (site, x) => rlm(site + " " + JSON.stringify(x), null, { use: two });
const kid = (name, site, x, compositeState = {}) => {
  const brief = site + " " + JSON.stringify(x);
  return $H;
};
$D
$S;
$S;
$S;
await ask($A);
await ask($E);
"""
# Each is in a loop only if that uses it.
PARTS = {
    "f": "function f(x) { $c; return $a; }",
    "g": "const g = function (x) { if ($b) return x; $c; };",
    "work": "async function work(x) { await other($I, x); $c; return $a; }",
    "retry": "async function retry(left) { await ask($a); if (!left || $b) return; return retry(left - 1); }",
    "gate": "const gate = new Promise(resolve => { open = resolve; }); other($I).then(open, open);",
    "p1": "let p1 = other($I);",
}
# `hint` gives nothing away, so that a loop which passes its secret through it is seen to leak only by another way.
DEFINITIONS = "function hint(x, more) { return `hint${more}`; } const tagged = x => `<${JSON.stringify(x)}>`;"
# By name: the slots and the loop. No result repeats a brief, since `hide` leaves a child's result alone.
CHILDREN = {
    "picky": ([], "if (task_brief.includes('a')) throw new Error(task_brief); return 'fine'"),
    "slow": ([], "for (let n = task_brief.length % 3; n > 0; n--) await rlm('slow ' + n).catch(() => {}); return 1"),
    "relay": (
        ["to"],
        "const said = await rlm(task_brief, null, { use: to }); if (said === 'b') throw said; return said",
    ),
    "chain": (
        ["first", "second"],
        "return rlm(`0 ${await rlm(task_brief, null, { use: first })}`, null, { use: second })",
    ),
    "naming": (["to"], "return to"),
}
_HANDING = (
    " : ".join(f'name === "{name}" ? rlm(brief, null, {{ use: "{name}", compositeState }})' for name in CHILDREN)
    + " : 0"
)
# What a document may have beside its flow rule: a clause, or a part of a slot.
CHECKS = [
    {"allow": "two if call.lane < 3", "otherwise": "refuse"},
    {"allow": "two if !call.brief.includes('a')", "otherwise": "refuse"},
    {"allow": "two if call.brief.length < 7", "otherwise": "ask boss"},
    {"allow": "one if call.brief.length < 8", "otherwise": "ask boss"},
    {"allow": "one if call.brief.length !== 7", "otherwise": "refuse"},
    {"allow": "one if calls.two.length % 2 === 0", "otherwise": "refuse"},
    {"allow": "two if input.s !== 'a'", "otherwise": "refuse"},
    {"allow": "two if calls.two.length < 4"},
    {"one": {"accept": "reply !== 'b' || calls.two.at(-1)?.brief || 'no'"}},
    {"one": {"accept": "reply !== 'b'"}},
    {"two": {"accept": "reply !== input.s"}},
    {"two": {"failure": {"a": "a"}}},
]
_HOLE = re.compile(r"\$([A-Za-z])")
_CHOICES = {kind: [one.strip() for one in re.split("[¦\n]", forms) if one.strip()] for kind, forms in FORMS.items()}
_LEAVES = {kind: [one for one in forms if not _HOLE.search(one)] for kind, forms in _CHOICES.items()}
_LEAVES |= {"S": ["$C", "await ask($A)"], "R": ["$S"]}


class Writer:
    def __init__(self, random):
        self._random = random
        self._numbers = 0
        self._secrecy = random.choice([0, 0.02, 0.05, 0.1])

    def loop(self, source, lane):
        """`source` declares the secrets `k` and `s`, and `lane` is that of the calls to `one`."""
        text = self._fill(
            FRAME.replace("$H", _HANDING).replace("$K", source).replace("$Z", lane).replace("$D", "§"),
            self._random.choice([2, 3, 4, 5]),
        )
        parts = [self._fill(part, 2) for name, part in PARTS.items() if re.search(rf"(?<!/)\b{name}\b", text)]
        return text.replace("§", "\n".join(parts)).replace("open(", "open?.(")

    def _fill(self, form, depth, simple=False):
        latest = self._numbers

        def hole(found):
            nonlocal latest
            if found[1] == "I":
                self._numbers = latest = self._numbers + 1
            return str(latest) if found[1] in "IJ" else self._any(found[1].upper(), depth, simple or found[1].islower())

        return _HOLE.sub(hole, form)

    def _any(self, kind, depth, simple):
        """What is `simple` calls none of the loop's own functions, so that they do not recur."""
        random = self._random
        if kind in SECRETS and random.random() < self._secrecy:
            return random.choice(SECRETS[kind])
        forms = _LEAVES[kind] if depth <= 0 or (kind not in "SRCPE" and random.random() < 0.4) else _CHOICES[kind]
        form = random.choice([one for one in forms if not (simple and re.search(r"\b[fg]\b(?!,)|\bf\b", one))])
        text = self._fill(form, depth - 1, simple)
        return f"({text})" if kind == "N" and text.isdigit() else text
