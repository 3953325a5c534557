settings of a slot that would be read as words:
  a.md: |
    ---
    loop: return Object.values(__compositeState)
    ---
    ### Slots
    - `a`: Pays (tool, fixed)   <- E103 after the name
    - `b`
      - fixed   <- E103 is a flag
    - `c`
      ensure: x, y   <- E103 `ensures`
    - `d`
      - accept:   <- E103 nothing follows
    - parameters: amount (number)   <- E103 not under a slot
    - `e` (primary)
      - check: `calls.e.length <= 1`   <- E103 `Invariants`
    - `f` (primary)   <- E103 only one
settings of a field that would be read as words:
  a.md: |
    ---
    loop: return 1
    ---
    ### Config
    - `a` (integer)
      - minimum: 1   <- E103 under Schemas
    - `b` (string, default: x, optinal)   <- E103 would not be read
    - `c` (string, required, default: x)   <- E103 keep one
    - `d`: (integer) How many   <- E103 after the name
    - `e` (integer, max: 3)   <- E103 under Schemas
    - `f` (string, default = x): Fine
      - `x`: one of its values
sections that would be passed over:
  a.md: |
    ---
    kind: composite
    loop: return 1
    ---
    ### Config
    | name | type |   <- E103 only a list
    |---|---|
    | n | integer |
    ### Definitions   <- E103 another heading
    A *clerk* is whoever answers.
    ### Report
    ```js
    return [;   <- E105 report
    ```
    ### Metadata
    - on_failure: return   <- E103 front matter
  b.md: |
    ---
    compose: guard
    ---
    ### Schemas   <- E103 only a composite
    ```yaml
    task_brief: {minLength: 5}
    ```
  c.md: |
    ---
    kind: service
    ---
    ### Ensures
    - never: insult anyone
    - check: `result.length < 100`   <- E103 only a composite or a program
  d.md: |
    A title
    ---
    kind: composite   <- E103 opens the file
    ---
    ### Delegation Loop
    ```js
    return 1;
    ```
keywords that a schema would ignore:
  a.yaml: |
    config: {n: integer, tags: "string[]", due: string, o: object, p: object}
    schemas:
      n: {minimun: 1, x-unit: days}   <- E107 `minimum`
      tags: {minLength: 1}   <- E107 `minItems`
      due: {format: day}   <- E107 no format
      o: {properties: {format: {type: string, maxlength: 3}}}   <- E107 `maxLength`
      p: {properties: {reason: {}}, required: [reson]}   <- E107 `reason`
      result: {score: {type: number}}   <- E107 under `properties`
    loop: |
      return rlm("x", null, { schema: { type: "string", nullable: true } });   <- E107 "null"
a failure that could never match:
  a.yaml: |
    failure: {suceeded: false}   <- E208 `succeeded`
    loop: "return { succeeded: false }"
a program's field that its composite overrules:
  a.yaml: |
    compose: refine
    config:
      max_rounds: {default: 9}   <- E103 `with`
entries of a sidecar that do nothing:
  a.yaml: |
    ensures: [{text: One, note: true}, {text: Two, note: true}]
    loop: return 1
  a.contract.yaml: |
    subject: a
    clauses:
      - match: One   <- E103 does nothing
      - {match: Two, check: "true", waive: No need}   <- E103 would remove
a sidecar with a slip in its file name:
  a.yaml: |
    loop: return 1
  a.contracts.yaml: |
    subject: a   <- E103 a.contract.yaml
a listed sidecar with a slip in its subject:
  troth.yaml: |
    contracts: [rules/house.contract.yaml]
  rules/house.contract.yaml: |
    subject: nothing-here   <- E109 no document
tests and evals that name what is not there:
  a.test.yaml: |
    subject: guard
    cases:
      - {name: a, input: {task_breif: x}}   <- E202 `task_brief`
      - {name: b, replies: {gaurd: [x]}}   <- E209 `guard`
  b.test.yaml: |
    subject: guard
    cases:
      - name: a
        expect:
          checks:   <- E103 must be an array
  a.eval.yaml: |
    subject: guard
    set: {critera: x}   <- E202 `criteria`
  b.eval.yaml: |
    subject: guard
    thresholds: {ok: {min: 0.9, max: 0.1}}   <- E103 swap
settings that stand just outside their place:
  a.md: |
    ---
    loop: return Object.values(__compositeState)
    ---
    ### Slots
    - `a`: Answers; repairs: 0   <- E103 sub-item

    **Schemas**   <- E103 ### Schemas
    ### Config
    - `n` (integer): How many (default: 3)   <- E103 after the name
  b.md: |
    ---
    loop: return 1
    ---
    failure: {ok: false}   <- E103 front matter
