a misspelt key:
  a.yaml: |
    kind: composite
    lopo: return 1   <- E103 did you mean `loop`
a misspelt kind:
  a.yaml: |
    kind: composit   <- E103 did you mean `composite`
    loop: return 1
a misspelt slot key:
  a.yaml: |
    slots:
      w: {ensure: [a]}   <- E103 did you mean `ensures`
    loop: "return rlm('a', null, {use: __compositeState.w})"
a misspelt type:
  a.yaml: |
    config:
      n: {type: intger}   <- E103 did you mean `integer`
    loop: return 1
a default of another type:
  a.yaml: |
    config:
      n: {type: integer, default: many}   <- E103 must be an integer
    loop: return 1
a repeated key:
  a.yaml: |
    loop: return 1
    loop: return 2   <- E102 line 1
bad indentation:
  a.yaml: |
    slots:
        w: {}
      v: {}   <- E102 line it up
    loop: return 1
a tab:
  a.yaml: "slots:\n\tw: {}   <- E102 tabs\nloop: return 1\n"
an unquoted promise:
  a.yaml: |
    ensures:
      - &compositeState.result is set   <- E102 in quotes
    loop: return 1
an unquoted promise that parses as an anchor:
  a.yaml: |
    ensures:
      - &compositeState exists   <- E102 in quotes
    loop: return 1
a negated check that parses as a tag:
  a.yaml: |
    ensures:
      - text: Nothing
        check: !result   <- E102 in quotes
    loop: return 1
a syntax error in the loop:
  a.yaml: |
    loop: |
      const é = "é";
      return (é +;   <- E105 syntax error
a declaration made twice:
  a.yaml: |
    loop: |
      let a;
      let a;   <- E105 redefinition
a loop that closes its wrapper:
  a.yaml: |
    loop: |
      } globalThis.escaped = 1; async function rest() {   <- E105 syntax error
a check that is two statements:
  a.yaml: |
    ensures:
      - {text: True enough, check: "true; false"}   <- E105 one JavaScript expression
    loop: return 1
a broken template:
  a.yaml: |
    templates:
      t: |
        Fine
        {{ oops }   <- E106 template `t`
    loop: return render("t")
a schema that is not one:
  a.yaml: |
    config: {n: {optional: true}}
    schemas:
      n:
        type: strng   <- E107 "strng"
    loop: return 1
a schema that refers elsewhere:
  a.yaml: |
    schemas:
      result: {$ref: "elsewhere.json"}   <- E107 invalid schema
    loop: return 1
a schema for nothing:
  a.yaml: |
    config: {count: {default: 1}}
    schemas:
      cuont: {minimum: 1}   <- E107 did you mean `count`
    loop: return 1
a judged invariant:
  a.yaml: |
    invariants:
      - {text: Kind, judge: state}   <- E103 Ensures
    loop: return 1
aliases that multiply:
  a.yaml: |
    loop: return 1
    a: &a [x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x]
    b: &b [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a]
    c: &c [*b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b]
    d: &d [*c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c]
    e: &e [*d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d]   <- E108 aliases
