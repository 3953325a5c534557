subject: count-ranker
cases:
  - name: six in seven beats one in seven
    input:
      records:
        - {candidate: A, profile: {samples: 7, agreement: 0.143}}
        - {candidate: B, profile: {samples: 7, agreement: 0.857}}
    expect:
      result:
        evidence: >-
          agreement (higher is better) is 0.143 (from 7 samples) for A, and 0.857 (from 7 samples) for B.
          Chance alone would rarely give such a gap (p = 0.029).
        verdict: B
        magnitude: clear
        figures: {A: 0.143, B: 0.857}
        p_value: 0.029
        samples_needed: null

  - name: a gap that chance could explain is a tie, which says how many samples would tell
    input: {records: [{samples: 7, agreement: 0.714}, {samples: 7, agreement: 0.286}]}
    expect:
      checks:
        - result.verdict === "tie" && result.p_value === 0.47 && result.samples_needed === 25
        - result.evidence.endsWith("About 25 samples of each would tell a gap of this size from chance.")

  - name: equal counts are a tie
    input: {records: [{samples: 20, agreement: 1}, {samples: 20, agreement: 1}]}
    expect:
      checks:
        - result.verdict === "tie" && result.p_value === 1 && result.samples_needed === 256
        - result.evidence.includes("a gap of a tenth")

  - name: a gap of a half on enough samples is decisive, and the direction can be turned
    input: {direction: lower, records: [{samples: 40, agreement: 0.25}, {samples: 40, agreement: 0.75}]}
    expect:
      checks: [result.verdict === "A" && result.magnitude === "decisive"]

  - name: a small gap on many samples is real but marginal
    input: {records: [{samples: 2000, agreement: 0.6, tally: [{count: 1200}]}, {samples: 2000, agreement: 0.5}]}
    expect:
      checks: [result.verdict === "A" && result.magnitude === "marginal" && result.p_value < 1e-6]

  - name: few samples overstate agreement, which does not win against many
    input: {records: [{samples: 3, agreement: 0.333}, {samples: 200, agreement: 0.04}]}
    expect:
      checks: [result.verdict === "tie" && result.evidence.includes("different settings") && result.samples_needed === 201]

  - name: distinct answers are tested too
    input: {field: distinct_answers, direction: lower, records: [{samples: 20, distinct_answers: 15}, {samples: 20, distinct_answers: 1}]}
    expect:
      checks: [result.verdict === "B" && result.p_value === 0.00012 && result.magnitude === "decisive"]

  - name: a few more distinct answers are a tie
    input: {field: distinct_answers, records: [{samples: 20, distinct_answers: 9}, {samples: 20, distinct_answers: 4}]}
    expect:
      checks: [result.verdict === "tie" && result.samples_needed === 100]

  - name: the reviewers of blind-review are no samples
    input: {records: [{reviewers: 4, agreement: 1}, {reviewers: 4, agreement: 0.75}]}
    expect:
      result:
        evidence: >-
          agreement (higher is better) is 1 for A, and 0.75 for B.
          No test applies, since the profiles hold no samples: a gap may be chance.
        verdict: A
        magnitude: clear
        figures: {A: 1, B: 0.75}
        p_value: null
        samples_needed: null

  - name: lists count as their length, and several fields are added up
    input:
      field: [a_to_b.drift, b_to_a.drift]
      direction: lower
      records: [{a_to_b: {drift: [x, y]}, b_to_a: {drift: [z]}}, {a_to_b: {drift: []}, b_to_a: {drift: [z]}}]
    expect:
      checks: ['result.verdict === "B" && same(result.figures, {A: 3, B: 1})']

  - name: true counts as one
    input: {field: in_sync, records: [{in_sync: true}, {in_sync: false}]}
    expect:
      checks: [result.verdict === "A"]

  - name: counts by different numbers of miners are not compared
    input: {field: counts.deep, records: [{miners: 2, counts: {deep: 1}}, {miners: 9, counts: {deep: 6}}]}
    expect:
      checks: [result.verdict === "tie" && result.evidence.includes("cannot be compared")]

  - name: no test fits another figure of a sampled profile
    input: {field: score, records: [{samples: 1, score: 80}, {samples: 1, score: 90}]}
    expect:
      checks: [result.verdict === "B" && result.magnitude === "marginal" && result.evidence.includes("none fits")]

  - name: a field that the profiles lack is refused
    input: {records: [{miners: 2, assumptions: []}, {miners: 2, assumptions: []}]}
    expect: {status: invalid, code: E202}

  - name: a tally may be in any order
    input:
      records:
        - {samples: 20, agreement: 0.9, tally: [{answer: x, count: 2}, {answer: y, count: 18}]}
        - {samples: 20, agreement: 0.85, tally: [{answer: y, count: 17}, {answer: x, count: 3}]}
    expect:
      checks:
        - result.verdict === "tie"

  - name: a tally that does not bear the figure out is ignored
    input: {records: [{samples: 20, agreement: 0.9, tally: [{count: 2}]}, {samples: 20, agreement: 0.1}]}
    expect:
      checks: [result.verdict === "A" && result.magnitude === "decisive"]

  # A lead of 52 in 1,000 wins (p = 0.047). The tally would make it 51, which does not (p = 0.053).
  - name: a tally that is a whole thousandth off is more than rounding, and is ignored too
    input: {records: [{samples: 1000, agreement: 0.053}, {samples: 1000, agreement: 0.001, tally: [{count: 2}]}]}
    expect:
      checks: [result.verdict === "A" && result.p_value === 0.047]

  # Chance gives this lead with probability (1 - p) * p^100 / p, which is greatest at p = 0.99. Twice that is 0.00739.
  - name: the p-value allows for an answer that is nearly certain
    input: {records: [{samples: 100, agreement: 1}, {samples: 1, agreement: 0}]}
    expect:
      checks: [result.p_value === 0.0074]

  # 2 * exp(-10^2 / 27) is 0.0493, which is rounded up.
  - name: a p-value of exactly 0.05 names a winner
    input: {field: distinct_answers, records: [{samples: 27, distinct_answers: 15}, {samples: 27, distinct_answers: 5}]}
    expect:
      checks: [result.p_value === 0.05 && result.verdict === "A"]

  - name: a p-value of exactly 0.01 is decisive
    input: {records: [{samples: 5, agreement: 0.8}, {samples: 24, agreement: 0.083}]}
    expect:
      checks: [result.p_value === 0.01 && result.verdict === "A" && result.magnitude === "decisive"]

  - name: profiles of zero samples are not tested
    input: {records: [{samples: 0, agreement: 1}, {samples: 0, agreement: 0.5}]}
    expect:
      checks: [result.p_value === null && result.verdict === "A" && result.evidence.includes("the profiles hold no samples")]

  - name: an agreement that is no share is not tested
    input: {records: [{samples: 20, agreement: 90}, {samples: 20, agreement: 45}]}
    expect:
      checks: [result.p_value === null && result.verdict === "A" && result.evidence.includes("none fits")]
