# Scripted replies test the document, not a model.
subject: draft-rules
cases:
  - name: the three replies become one draft
    input:
      document: {name: echo, loop: "return rlm(__compositeState.text);"}
      clauses:
        - {match: asked once, section: ensures, text: The model is asked once}
        - {match: is kind, section: ensures, text: The reply is kind}
        - {match: unanswered, section: invariants, text: This one goes unanswered}
    replies:
      tester:
        - examples:
            - {name: plain, input: {text: Hello.}, replies: {default: [first, second], unused: []}}
            - {name: others, input: {}, replies: {down: [{$error: overloaded}], shaped: [{fine: true}], empty: [null]}}
      author:
        - clauses:
            - {clause: 2, rules: [], leaves_out: Kindness is a matter of taste., fix: null}
            - clause: 1
              rules: [{kind: check, text: calls.default.length > 0}, {kind: check, text: calls.default.length < 2}]
              leaves_out: " "
              fix: {find: return, replace: return await}
      saboteur:
        - clauses: [{clause: 1, edits: [{find: return, replace: "await rlm('again'); return"}]}]
    expect:
      result:
        subject: echo
        examples:
          - {name: plain, input: {text: Hello.}, replies: {default: [first, {$reply: second, $repeat: always}], unused: []}}
          - name: others
            input: {}
            replies:
              down: [{$error: overloaded, $repeat: always}]
              shaped: [{$reply: {fine: true}, $repeat: always}]
              empty: [{$reply: null, $repeat: always}]
        clauses:
          - match: asked once
            check: [calls.default.length > 0, calls.default.length < 2]
            fix: {find: return, replace: return await}
            violations: [{find: return, replace: "await rlm('again'); return"}]
          - {match: is kind, note: Kindness is a matter of taste., violations: []}
          - {match: unanswered, violations: []}

  - name: a repair asks only the role whose work could not be used
    input:
      document: {name: echo, loop: "return rlm(__compositeState.text);"}
      clauses: [{match: asked once, section: ensures, text: The model is asked once}]
      repairing: true
      bad_rules: [{match: asked once, rules: {check: [calls.model.length === 1]}, problem: there is no such slot}]
    replies:
      author: [{clauses: [{clause: 1, rules: [{kind: check, text: calls.default.length === 1}], leaves_out: "", fix: null}]}]
    expect:
      result: {subject: echo, examples: [], clauses: [{match: asked once, check: [calls.default.length === 1], violations: []}]}

  - name: each role is shown its own faults alone
    input:
      document: {name: echo, loop: "return rlm(__compositeState.text);"}
      clauses: [{match: asked once, section: ensures, text: The model is asked once}]
      repairing: true
      bad_examples: [{example: {name: bare}, problem: it lacks its input}]
      bad_edits: [{match: asked once, edits: [{find: absent, replace: other, problem: it is not in the loop}]}]
    replies:
      tester: [{examples: [{name: whole, input: {text: Hello.}, replies: {}}]}]
      saboteur: [{clauses: []}]
    expect:
      checks:
        - "same(calls.tester[0].records.slice(1), [{clause: 1, ...input.clauses[0]}, {to_write_again: input.bad_examples}])"
        - "same(calls.saboteur[0].records.at(-1), {to_write_again: input.bad_edits})"
