every finding in one pass:
  a.yaml: |
    slots:
      writer: {}
      idle: {}   <- W102 `idle`
      judge: {ensures: [best, why]}
    config: {question: {default: q}, topic: {default: t}}
    invariants:
      - Nobody minds   <- W110 nothing enforces
      - {text: Hidden, hide: topic from writre}   <- E209 did you mean `writer`
      - {text: Field hidden, hide: judge.bset from writer}   <- E209 did you mean `best`
      - {text: Apart, independent: writers}   <- E209 did you mean `writer`
    ensures:
      - "&compositeState.answer is set"   <- E207 did you mean `answers`
      - {text: Counted, check: calls.riter.length > 0}   <- E209 did you mean `writer`
      - {text: Set, check: state.ansers.length > 0}   <- E209 did you mean `answers`
      - {text: Unknowable, note: true}
    loop: |
      const { writer, judge, topic } = __compositeState;
      const asked = __compositeState.questoin;   <- E208 did you mean `question`
      const more = __compositeState.extra;   <- W103 Config
      if (writer === "fast") await rlm(asked, null, { use: writer });   <- W104 String(writer)
      await rlm(more, null, { use: topic });   <- E206 not a slot
      await rlm(more, null, { use: "jugde" });   <- E206 did you mean `judge`
      __compositeState.answers = [await rlm(render("nope"), null, { use: judge })];   <- E106 `nope`
aliasing hides the answer, so the rules stay silent:
  a.yaml: |
    slots: {w: {}, v: {list: true}}
    ensures: ["&compositeState.out is set"]
    loop: |
      const s = __compositeState, ask = rlm;
      s.out = await Promise.all([s.w, ...s.v].map(use => ask("Hi", null, { use })));
a shadowed name is not taken for the field:
  a.yaml: |
    slots: {w: {}}
    config: {topic: {default: t}}
    loop: |
      const { w, topic } = __compositeState;
      return Promise.all([w].map(topic => rlm("Hi", null, { use: topic })));
an unresolved name and a misspelt binding:
  a.yaml: |
    kind: program
    compose: contrastive-probe
    with:
      measurement: stochastic-prob   <- E201 did you mean `stochastic-probe`
      dimention: speed   <- E202 did you mean `dimension`
a name cannot climb out:
  outside.yaml: |
    loop: return 1
  inner/a.yaml: |
    kind: program
    compose: ../outside   <- E201 no composite
a document cannot introduce an address:
  a.yaml: |
    kind: program
    compose: stochastic-probe
    with: {probe: "openai:gpt-x"}   <- E203 only the user
a composite that cannot serve its slot:
  needy.yaml: |
    config: {corpus: string}
    loop: return __compositeState.corpus
  a.yaml: |
    slots: {w: {default: needy}}
    loop: |
      return rlm("Hi", null, { use: __compositeState.w });   <- E205 needs the input `corpus`
a result of the wrong type for its slot:
  lister.yaml: |
    schemas: {result: {type: array}}
    loop: return []
  a.yaml: |
    slots:
      w: {default: lister, ensures: [x, y]}   <- E205 type array
    loop: 'return rlm("Hi", null, { use: __compositeState.w })'
a composite that calls itself:
  a.yaml: |
    loop: |
      return rlm("Again", null, { use: "a" });   <- E204 a -> a
programs that compose each other:
  a.yaml: |
    kind: program
    compose: b   <- E204 circle
  b.yaml: |
    kind: program
    compose: a   <- E204 circle
a pinned slot on another model:
  troth.yaml: |
    seats: {judge: "openai:other"}
  a.yaml: |
    kind: program
    compose: stochastic-probe
    with: {analyst: judge}
    pins: {analyst: wanted}   <- E305 pinned to `wanted`
a sidecar that matches nothing, or too much:
  b.yaml: |
    ensures: [{text: The first holds, note: true}, {text: The second holds, note: true}]
    loop: return 1
  b.contract.yaml: |
    subject: b
    clauses:
      - {match: holds, check: "true"}   <- E109 more than one
a sidecar waives a clause and ignores a warning:
  a.yaml: |
    slots: {idle: {}}
    ensures: ["&compositeState.never is set"]
    loop: return 1
  a.contract.yaml: |
    subject: a
    ignore: [W102]
    clauses: [{match: NEVER, waive: It is not}]
other files are skipped:
  a.yaml: |
    loop: return 1
  README.md: |
    # Notes
    ```markdown
    ### Delegation Loop
    rlm(
    ```
  deploy.yaml: |
    apiVersion: v1
    kind: Service
  broken.yaml: |
    : [
