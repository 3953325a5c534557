# Scripted replies test the document, not a model.
subject: contrastive-probe
cases:
  - name: stochastic-probe is the default measurement
    input: &prompts
      dimension: repeatability of the answer
      label_a: the vague prompt
      label_b: the tight prompt
      candidate_a: {task_brief: Name something yellow., sample_size: 2}
      candidate_b: {task_brief: What colour is a ripe banana?, sample_size: 2}
    replies:
      measurement/probe: &samples [The midday sun., A rubber duck., It is yellow., It is yellow.]
      measurement/analyst: &readings
        - {what_varies: The thing that is named., classification: chaotic}
        - {what_varies: Nothing of substance., classification: deterministic}
      ranker: [&b-wins {evidence: B has the better profile., verdict: B, magnitude: clear}]
    expect:
      checks:
        - result.winner === "the tight prompt" && result.magnitude === "clear"
        - result.profile_a.agreement === 0.5 && result.profile_b.agreement === 1

  - name: blind-review measures which text is clearer
    input:
      measurement:
        compose: blind-review
        with: {task_brief: When is payment due?, tiers: [{model: strong-seat, count: 2}]}
      dimension: clarity to a new reader
      candidate_a: {materials: [Pay by noon on 1 March.]}
      candidate_b: {materials: [Pay by next Friday.]}
    replies:
      measurement/reviewer: [On the first of March., By 1 March at noon., This coming Friday., Friday of next week.]
      measurement/comparator:
        - {summary: Both give the same date., divergences: []}
        - summary: They give different Fridays.
          divergences:
            - question: Which Friday is meant?
              material: 1
              readings: [{reading: this week, reviewers: [1]}, {reading: next week, reviewers: [2]}]
      ranker: [{evidence: Only B splits its readers., verdict: A, magnitude: decisive}]
    expect:
      checks:
        - result.winner === "Candidate A"
        - result.profile_a.classification === "clear" && result.profile_b.classification === "ambiguous"

  - name: assumption-miner measures which text assumes less
    input:
      measurement: assumption-miner
      dimension: fewest hidden assumptions
      candidate_a: {material: Run the backup nightly., tiers: [{model: strong-seat, count: 2}]}
      candidate_b: {material: Check for space and then back up., tiers: [{model: strong-seat, count: 2}]}
    replies:
      measurement/miner:
        - assumptions: [The disk has room.]
        - assumptions: [There is space left.]
        - {$reply: {assumptions: []}, $repeat: 2}
      measurement/comparator: [{groups: [{assumption: Space suffices., ids: [1, 2]}]}]
      ranker: [*b-wins]
    expect:
      checks:
        - result.winner === "Candidate B"
        - result.profile_a.counts.universal === 1 && result.profile_b.assumptions.length === 0

  - name: coherence-probe measures which manual fits the code
    input:
      measurement: {compose: coherence-probe, with: {corpus_a: timeout = 30 seconds, readers_per_direction: 1}}
      dimension: least drift from the code
      candidate_a: {corpus_b: Requests give up after a minute.}
      candidate_b: {corpus_b: Requests give up after half a minute.}
    replies:
      measurement/reader: [It says thirty seconds., It sets a limit of 60., It says thirty seconds., It sets a limit of 30.]
      measurement/sync_analyst:
        - {summary: The limit differs., mismatches: [{expected: thirty, found: sixty, kind: contradicted, readers: [1]}]}
        - {$reply: {summary: Every prediction holds., mismatches: []}, $repeat: 3}
      ranker: [*b-wins]
    expect:
      checks:
        - result.verdict === "B" && !result.profile_a.in_sync && result.profile_b.in_sync

  - name: fair-ranker confirms a winner in both orders
    input: {<<: *prompts, ranker: {compose: fair-ranker, with: {rounds: 1}}}
    replies:
      measurement/probe: *samples
      measurement/analyst: *readings
      ranker/judge:
        - {evidence: The second always agrees., verdict: second, magnitude: clear}
        - &first {evidence: The first is steadier., verdict: first, magnitude: decisive}
    expect:
      checks:
        - result.winner === "the tight prompt" && result.magnitude === "clear" && result.flip_rate === 0

  - name: fair-ranker turns a judge that always prefers the first position into a tie
    input: {<<: *prompts, ranker: fair-ranker}
    replies:
      measurement/probe: *samples
      measurement/analyst: *readings
      ranker/judge: [{$reply: *first, $repeat: 6}]
    expect:
      checks:
        - result.verdict === "tie" && result.winner === null && result.flip_rate === 1

  - name: a ranker that gives no verdict fails the run
    input: *prompts
    replies:
      measurement/probe: *samples
      measurement/analyst: *readings
      ranker: [{$reply: I lean towards the second one., $repeat: 2}]
    expect: {status: failed, code: E402}

  - name: if a measurement fails, nothing is ranked
    input: *prompts
    replies:
      measurement/probe: *samples
      measurement/analyst: [{what_varies: The thing that is named., classification: chaotic}, {$error: the seat is overloaded}]
    expect: {status: failed, code: E401}

  - name: a missing candidate is refused
    input: {dimension: clarity, candidate_a: {task_brief: Name something yellow.}}
    expect: {status: invalid, code: E202}

  - name: a model says where the loser is better, and cannot report settings of its own
    input: *prompts
    replies:
      measurement/probe: *samples
      measurement/analyst: *readings
      ranker: [{<<: *b-wins, loser_better_at: A is more inventive., differing_settings: none}]
    expect:
      checks:
        - result.loser_better_at === "A is more inventive." && !("differing_settings" in result)
        - calls.ranker[0].brief.includes("loser_better_at")

  - name: count-ranker calls no model, and two samples tell nothing
    input: {<<: *prompts, ranker: count-ranker}
    replies:
      measurement/probe: *samples
      measurement/analyst: *readings
    expect:
      checks:
        - result.verdict === "tie" && result.winner === null && result.samples_needed > 2

  - name: different sample sizes are reported, the measurement's default included
    input: {<<: *prompts, candidate_a: {task_brief: Name something yellow.}}
    replies:
      measurement/probe: [{$reply: The sun., $repeat: 9}]
      measurement/analyst: *readings
      ranker: [*b-wins]
    expect:
      checks:
        - 'same(result.differing_settings, [{setting: "sample_size", A: 7, B: 2}])'

  - name: a size that is spelt out and the same by default is no difference
    input: {<<: *prompts, candidate_a: {task_brief: Name a fruit.}, candidate_b: {task_brief: Name a nut., sample_size: 7}}
    replies:
      measurement/probe: [{$reply: A date., $repeat: 14}]
      measurement/analyst: *readings
      ranker: [*b-wins]
    expect:
      checks: ['!("differing_settings" in result)']

  - name: different tiers are reported
    input:
      measurement: assumption-miner
      ranker: {compose: count-ranker, with: {field: assumptions, direction: lower}}
      dimension: fewest hidden assumptions
      candidate_a: {material: Back up., tiers: [{model: strong-seat, count: 2}]}
      candidate_b: {material: Back up nightly., tiers: [{count: 2, model: weak-seat}]}
    replies:
      measurement/miner: [{$reply: {assumptions: []}, $repeat: 4}]
    expect:
      checks:
        - same(result.differing_settings.map(one => [one.setting, one.B[0].model]), [["tiers", "weak-seat"]])

  - name: the order of keys is no difference
    input:
      measurement: assumption-miner
      dimension: fewest hidden assumptions
      candidate_a: {material: Back up., tiers: [{model: strong-seat, count: 2}]}
      candidate_b: {material: Back up nightly., tiers: [{count: 2, model: strong-seat}]}
    replies:
      measurement/miner: [{$reply: {assumptions: []}, $repeat: 4}]
      ranker: [*b-wins]
    expect:
      checks: ['!("differing_settings" in result)']
