# Scripted replies test the document, not a model.
subject: blind-review
cases:
  - name: by default nine reviewers on three seats read, and agreement is clear
    input: {task_brief: When is payment due?, materials: [Pay by noon on 1 March.]}
    replies:
      reviewer: [{$reply: By noon on the first of March., $repeat: 9}]
      comparator: [{summary: All give the same deadline., divergences: []}]
    expect:
      result: {classification: clear, reviewers: 9, agreement: 1, summary: All give the same deadline., divergences: []}
      checks:
        - same([...new Set(calls.reviewer.map(call => call.model))], ["opus", "sonnet", "haiku"])

  - name: a difference between tiers is complex
    input: &one-material
      task_brief: When is payment due?
      materials: [Pay within thirty days of delivery or of invoice whichever is later.]
      tiers: [{model: strong-seat, count: 2}, {model: weak-seat, count: 1}]
    replies:
      reviewer: &three-reports [From the later date., From whichever comes last., From the day of delivery.]
      comparator:
        - summary: They differ on the starting date.
          divergences:
            - &between-tiers
              question: When do the thirty days start?
              material: 1
              readings: [{reading: the later date, reviewers: [1, 2]}, {reading: at delivery, reviewers: [3]}]
    expect:
      checks:
        - result.classification === "complex" && result.agreement === 0.667
        - calls.reviewer.every(call => !/strong-seat|weak-seat/.test(call.brief))

  - name: one split inside a tier makes the whole ambiguous
    input: *one-material
    replies:
      reviewer: *three-reports
      comparator:
        - summary: They differ on two points.
          divergences:
            - *between-tiers
            - question: Which days count?
              material: 1
              readings: [{reading: working days, reviewers: [1, 3]}, {reading: calendar days, reviewers: [2]}]
    expect:
      checks:
        - result.classification === "ambiguous" && result.agreement === 0.333
        - same(result.divergences.map(found => found.kind), ["complex", "ambiguous"])

  - name: a seat named twice is one tier, with separate reviewers
    input:
      <<: *one-material
      tiers: [{model: strong-seat, count: 1}, {model: weak-seat, count: 1}, {model: strong-seat, count: 1}]
    replies:
      reviewer: *three-reports
      comparator: [{summary: They differ on the starting date., divergences: [*between-tiers]}]
    expect:
      checks:
        - result.classification === "ambiguous"
        - same(state.reviews.map(review => review.reviewer), [1, 2, 3])

  - name: materials come one at a time, and a quick reviewer does not wait for a slow one
    input:
      task_brief: What does the function return?
      materials: [Its name is find_user., {signature: takes an email address}, It raises if nobody matches.]
      tiers: [{model: strong-seat, count: 2}]
    replies:
      reviewer:
        - {$reply: Slow reviewer on the name., $after: 5}
        - Quick reviewer on the name.
        - Quick reviewer on the signature.
        - Quick reviewer on the error.
        - Slow reviewer on the signature.
        - Slow reviewer on the error.
      comparator: [{summary: Both say that it returns a user., divergences: []}]
    expect:
      checks:
        - same(calls.reviewer.map(call => call.lane), [1, 2, 2, 2, 1, 1])
        - 'same(calls.reviewer[0].records, [{ material: "Its name is find_user." }])'
        - calls.reviewer[4].records.at(-1).your_last_report === "Slow reviewer on the name."

  - name: a reviewer may be a composite whose report is an object
    input:
      task_brief: When is payment due?
      materials: [Pay by noon on 1 March.]
      tiers: [{model: strong-seat, count: 2}]
      reviewer: {compose: stochastic-probe, with: {sample_size: 2}}
    replies:
      reviewer/probe: [{$reply: By noon on the first of March., $repeat: 4}]
      reviewer/analyst: [{$reply: {what_varies: Nothing at all., classification: deterministic}, $repeat: 2}]
      comparator: [{summary: The reports match., divergences: []}]
    expect:
      checks:
        - calls.comparator[0].records[1].reports[0].samples === 2

  - name: a comparator that invents a reviewer breaks the run
    input: *one-material
    replies:
      reviewer: *three-reports
      comparator:
        - summary: A fourth reviewer objects.
          divergences:
            - question: Which days count?
              material: 1
              readings: [{reading: working days, reviewers: [1, 2, 3]}, {reading: calendar days, reviewers: [4]}]
    expect: {status: broken, broken: cites only materials and reviewers that exist}

  - name: an unreadable comparison is never taken as clear
    input: *one-material
    replies:
      reviewer: *three-reports
      comparator: [{$reply: It all seems clear to me., $repeat: 2}]
    expect: {status: failed, code: E402}

  - name: a reviewer that fails is not left out of the count
    input: *one-material
    replies:
      reviewer: [From the later date., From whichever comes last., {$error: the seat is overloaded}]
    expect: {status: failed, code: E401}

  - name: no materials are refused
    input: {task_brief: When is payment due?, materials: []}
    expect: {status: invalid, code: E202}

  - name: a tier of none is refused
    input: {<<: *one-material, tiers: [{model: strong-seat, count: 2}, {model: weak-seat, count: 0}]}
    expect: {status: invalid, code: E202}

  - name: a lone reviewer is refused
    input: {<<: *one-material, tiers: [{model: strong-seat, count: 1}]}
    expect: {status: invalid, code: E202}
