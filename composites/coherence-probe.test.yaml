# Scripted replies test the document, not a model.
subject: coherence-probe
cases:
  - name: by default three readers go each way, and texts that agree are in sync
    input: {corpus_a: timeout = 30 seconds, corpus_b: Requests give up after half a minute.}
    replies:
      reader: [{$reply: It will mention thirty seconds., $repeat: 3}, {$reply: It will set a limit of 30., $repeat: 3}]
      sync_analyst: [&all-hold {summary: Every prediction holds., mismatches: []}, *all-hold]
    expect:
      result:
        in_sync: true
        a_to_b: {from: Corpus A, to: Corpus B, summary: Every prediction holds., drift: [], unconfirmed: []}
        b_to_a: {from: Corpus B, to: Corpus A, summary: Every prediction holds., drift: [], unconfirmed: []}

  - name: drift is reported in the direction that found it
    input: &two-readers
      corpus_a: timeout = 30 seconds; retries = 2
      corpus_b: Requests give up after half a minute.
      label_a: the code
      label_b: the manual
      readers_per_direction: 2
    replies:
      reader: &four-predictions
        - It will mention two retries.
        - It will say that requests are retried.
        - It will set a limit of 30.
        - It will have a timeout constant.
      sync_analyst:
        - &undocumented
          summary: Retries are not described.
          mismatches: [{expected: two retries, found: nothing on retries, kind: missing, readers: [1, 2]}]
        - *all-hold
    expect:
      checks:
        - "!result.in_sync && result.a_to_b.drift.length === 1 && result.b_to_a.drift.length === 0"
        - result.a_to_b.from === "the code" && result.a_to_b.to === "the manual"

  - name: a quick direction does not wait for a slow one, and is not mistaken for it
    input: *two-readers
    replies:
      reader:
        - {$reply: It will mention two retries., $after: 5}
        - It will say that requests are retried.
        - It will set a limit of 30.
        - It will have a timeout constant.
      sync_analyst: [*all-hold, *undocumented]
    expect:
      checks:
        - same(calls.sync_analyst.map(call => call.lane), ["b", "a"])
        - result.a_to_b.drift.length === 1 && result.b_to_a.drift.length === 0

  - name: half the readers are not enough, even if one is cited twice
    input: *two-readers
    replies:
      reader: *four-predictions
      sync_analyst:
        - *all-hold
        - summary: One reader guessed at a constant.
          mismatches: [{expected: a named constant, found: a plain variable, kind: contradicted, readers: [2, 2]}]
    expect:
      checks:
        - result.in_sync && result.b_to_a.unconfirmed.length === 1

  - name: one reader a direction is enough to find drift
    input: {corpus_a: timeout = 30 seconds, corpus_b: Requests give up after a minute., readers_per_direction: 1}
    replies:
      reader: [It will mention thirty seconds., It will set a limit of 60.]
      sync_analyst:
        - *all-hold
        - {summary: The limit differs., mismatches: [{expected: sixty, found: thirty, kind: contradicted, readers: [1]}]}
    expect:
      checks:
        - "!result.in_sync && result.b_to_a.drift.length === 1"

  - name: a reader may be a composite whose prediction is an object
    input:
      corpus_a: timeout = 30 seconds
      corpus_b: Requests give up after half a minute.
      readers_per_direction: 1
      reader: {compose: stochastic-probe, with: {sample_size: 2}}
    replies:
      reader/probe: [{$reply: It will mention thirty seconds., $repeat: 4}]
      reader/analyst: [{$reply: {what_varies: Nothing at all., classification: deterministic}, $repeat: 2}]
      sync_analyst: [*all-hold, *all-hold]
    expect:
      checks:
        - calls.sync_analyst.every(call => call.records[1].prediction.samples === 2)

  - name: an analyst that invents readers breaks the run
    input: *two-readers
    replies:
      reader: *four-predictions
      sync_analyst:
        - {summary: Many expected a proxy., mismatches: [{expected: a proxy, found: none, kind: missing, readers: [1, 3]}]}
        - *all-hold
    expect: {status: broken, broken: cites only readers that exist}

  - name: an unreadable analysis is never taken as in sync
    input: *two-readers
    replies:
      reader: *four-predictions
      sync_analyst: [*all-hold, {$reply: They look much the same., $repeat: 2}]
    expect: {status: failed, code: E402}

  - name: no readers are refused
    input: {corpus_a: Some code., corpus_b: A manual., readers_per_direction: 0}
    expect: {status: invalid, code: E202}

  - name: an empty corpus is refused
    input: {corpus_a: Some code., corpus_b: ""}
    expect: {status: invalid, code: E202}
