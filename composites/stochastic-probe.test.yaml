# Scripted replies test the document, not a model.
subject: stochastic-probe
cases:
  - name: by default seven samples are taken
    input: {task_brief: What is the capital of Peru?}
    replies:
      probe: [{$reply: It is Lima., $repeat: 7}]
      analyst: [&steady {what_varies: Nothing of substance., classification: deterministic}]
    expect:
      result:
        samples: 7
        distinct_answers: 1
        agreement: 1
        agreement_interval: [0.54, 1]
        tally: [{answer: it is lima, count: 7}]
        what_varies: Nothing of substance.
        classification: deterministic

  - name: case, spacing and a closing full stop do not make answers differ
    input: {task_brief: Name something yellow., sample_size: 4}
    replies:
      probe: [A ripe banana., " a  ripe BANANA", "A ripe banana!", The midday sun.]
      analyst: [&split {what_varies: The thing that is named., classification: underdetermined}]
    expect:
      checks:
        - result.distinct_answers === 2 && result.agreement === 0.75
        - same(result.agreement_interval, [0.081, 0.994])
        - 'same(result.tally, [{answer: "a ripe banana", count: 3}, {answer: "the midday sun", count: 1}])'

  - name: the material and the chosen seat go to every sample, and late answers keep their place
    input: {task_brief: Who signs the form?, material: The manager or a deputy signs., model: other-seat, sample_size: 2}
    replies:
      probe: [{$reply: The manager signs., $after: 2}, A deputy signs.]
      analyst: [*split]
    expect:
      checks:
        - calls.probe.every(call => call.model === "other-seat") && calls.analyst[0].model === null
        - "!receives(calls.analyst, input.material)"
        - same(state.responses, ["The manager signs.", "A deputy signs."])

  - name: the counts stand whatever the analyst says
    input: {task_brief: Name a river., sample_size: 3}
    replies:
      probe: [The Nile., The Amazon., The Volga.]
      analyst: [*steady]
    expect:
      checks:
        - result.distinct_answers === 3 && result.agreement === 0.333 && result.classification === "deterministic"

  - name: when every answer differs, the likeliest one may be as rare as you like
    input: {task_brief: Name a river., sample_size: 3, analyst: count-analyst}
    replies:
      probe: [The Nile., The Amazon., The Volga.]
    expect:
      checks:
        - same(result.agreement_interval, [0, 0.906]) && result.classification === "chaotic"

  - name: answers that are objects are compared by content
    input:
      task_brief: Which river is longer?
      sample_size: 2
      probe: {compose: fair-ranker, with: {records: [The Nile., The Volga.], rounds: 1}}
    replies:
      probe/judge:
        - {$reply: {evidence: The first is longer., verdict: first, magnitude: clear}, $repeat: 3}
        - {evidence: The second is longer., verdict: second, magnitude: clear}
      analyst: [*split]
    expect:
      checks:
        - result.distinct_answers === 2

  - name: an analyst's bad reply is repaired
    input: &two-samples {task_brief: Name a river., sample_size: 2}
    replies:
      probe: [The Nile., The Volga.]
      analyst: [{what_varies: The river., classification: random}, *split]
    expect:
      checks:
        - result.classification === "underdetermined"

  - name: an analyst that stays unreadable fails the run
    input: *two-samples
    replies:
      probe: [The Nile., The Volga.]
      analyst: [{$reply: They vary a little., $repeat: 2}]
    expect: {status: failed, code: E402}

  - name: a failed sample is not left out of the count
    input: *two-samples
    replies:
      probe: [The Nile., {$error: the seat is overloaded}]
    expect: {status: failed, code: E401}

  - name: a single sample is refused
    input: {task_brief: Name a river., sample_size: 1}
    expect: {status: invalid, code: E202}
