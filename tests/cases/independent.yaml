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
      - repairs: many   <- E102

    ### Config

    - `topic` (string): What it is about
    - `rounds` (integer, default: few)   <- E102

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
      critic: {repairs: many}   <- E102
    config:
      topic: strng   <- E102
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
