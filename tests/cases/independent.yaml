a Markdown document with a mistake in every section:
  a.md: |
    ---
    name: a
    kind: composite
    verison: 1   <- E103 `version`
    ---

    ### Slots

    - `writer` (primry)   <- E103 `primary`
    - `critic`
      - repairs: many   <- E103

    ### Config

    - `topic` (string): What it is about
    - `rounds` (integer, default: few)   <- E103

    ### Invariants

    - Hidden
      - hide: `topic` from `critik`   <- E209 `critic`
    - Counted
      - check: `calls.writer.length >`   <- E105

    ### Delegation Loop

    ```javascript
    const { writer, critic, topic, rounds } = __compositeState;
    const draft = await rlm(`${topic} ${rounds}`, null, { use: writer, temprature: 1 });   <- E215 temprature
    return rlm(render("nope"), [draft], { use: critic });   <- E106 `nope`
    ```
a YAML document with a mistake under every key:
  a.yaml: |
    kind: composite
    descripton: x   <- E103 `description`
    slots:
      writer: {lsit: true}   <- E103 `list`
      critic: {repairs: many}   <- E103
    config:
      topic: strng   <- E103
    invariants:
      - {text: Hidden, hide: topic from critik}   <- E209 `critic`
    loop: |
      const { writer, critic, topic } = __compositeState;
      const draft = await rlm(topic, null, { use: writer });
      return rlm(render("nope"), [draft], { use: critic });   <- E106 `nope`
YAML that is written as JSON or with quoted keys:
  a.yaml: |
    {"kind": "composite", "loop": "return render('nope')"}   <- E106 `nope`
  b.yaml: |
    "kind": "composite"
    'loop': return render('nope')   <- E106 `nope`
  c.yaml: |
    {"about": {"kind": "composite"}, "text": "loop: this is not ours"}
keys that are one level too shallow:
  a.yaml: |
    kind: composite
    slots:
      writer:
    repairs: 2   <- E103 belongs
    loop: return rlm("x", null, {use:__compositeState.writer})
  a.test.yaml: |
    subject: guard
    cases:
      - name: one
        expect:
        status: ok   <- E103 belongs
options that are not written plainly, and names that nothing defines:
  b.yaml: |
    slots:
      w: {ensures: "approved (boolean), a short reason"}   <- W118 not enforced
    ensures:
      - {text: Some, check: reslt.length > 0}   <- E217 `result`
    loop: |
      const { w } = __compositeState;
      const shared = { use: w, temprature: 1 };   <- E215 `temprature`
      await rlm("x", null, { ...shared, top: 1 });   <- E215 `top`
      return rlm("x", { use: w });   <- E215 second argument
a mistake in a sidecar, a kind or a binding hides no other:
  a.yaml: |
    ensures: [{text: Some, check: calls.nobody.length > 0}]   <- E209 `nobody`
    loop: return 1
  a.contract.yaml: |
    subject: a
    clauses: [{match: Nothing like it, check: "true"}]   <- E109 no clause
  b.yaml: |
    kind: compsite   <- E103 `composite`
    descripton: A word such as nobody is only prose here   <- E103 `description`
    slots: {w: {lst: true, default: [default, default]}}   <- E103 `list`
    ensures: [{text: Some, check: calls.nobody.length > 0}]   <- E209 `nobody`
    loop: return __compositeState.w
  c.yaml: |
    compose: refine
    with:
      treshold: 1   <- E202 `threshold`
      max_rounds: many   <- E202 integer
    pins: {refinr: x}   <- E202 `refiner`
documents that are too damaged to look like one:
  a.yaml: |
    loop:   <- E103 must be a string
  b.yaml: |
    kind: workflow   <- E103 unknown kind
    loop: return 1
  c.yaml: |
    description: x
    nmae: x   <- E103 `name`
    loop: return 1
  other.json: |
    {"kind": "service", "loop-back": true}
a test that could never pass:
  a.test.yaml: |
    subject: guard
    cases:
      - {name: a, journal: none.jsonl}   <- E101 does not exist
      - {name: b, expect: {code: E999}}   <- E103 no code
      - {name: c, replies: {guard: [{$eror: x}]}}   <- E103 `$error`
