# Scripted replies test the document, not a model.
subject: assumption-miner
cases:
  - name: the default five miners give all four kinds
    input: {material: Run the backup at 02:30 every night., context: A runbook for new operators.}
    replies:
      miner:
        - assumptions: [The machine is on at night., 02:30 happens once a day.]
        - assumptions: [The clocks never change.]
        - assumptions: [The disk is made by one vendor.]
        - assumptions: [The host is running then., Someone reads the log.]
        - assumptions: [The log is watched.]
      comparator:
        - groups:
            - {assumption: The machine is up., ids: [1, 5]}
            - {assumption: There is no daylight saving., ids: [2, 3]}
            - {assumption: Failures are noticed., ids: [6, 7]}
            - {assumption: There is one disk vendor., ids: [4]}
    expect:
      result:
        miners: 5
        counts: {universal: 1, deep: 1, contested: 1, phantom: 1}
        assumptions:
          - {assumption: The machine is up., ids: [1, 5], kind: universal, miners: 2, tiers: [opus, sonnet]}
          - {assumption: There is no daylight saving., ids: [2, 3], kind: deep, miners: 2, tiers: [opus]}
          - {assumption: Failures are noticed., ids: [6, 7], kind: contested, miners: 2, tiers: [sonnet]}
          - {assumption: There is one disk vendor., ids: [4], kind: phantom, miners: 1, tiers: [opus]}

  - name: with three tiers, a gap in the middle is contested
    input:
      material: Run the backup every night.
      tiers: [{model: strong-seat, count: 1}, {model: middle-seat, count: 1}, {model: weak-seat, count: 1}]
    replies:
      miner:
        - assumptions: [The disk has room., The machine is on.]
        - assumptions: [There is space left.]
        - assumptions: [The host is running.]
      comparator: [{groups: [{assumption: Space suffices., ids: [1, 3]}, {assumption: It is up., ids: [2, 4]}]}]
    expect:
      checks:
        - same(result.assumptions.map(found => found.kind), ["deep", "contested"])
        - calls.miner.every(call => !/strong-seat|middle-seat|weak-seat/.test(call.brief))

  - name: a seat named twice is one tier, with separate miners
    input:
      material: Run the backup every night.
      tiers: [{model: strong-seat, count: 1}, {model: weak-seat, count: 1}, {model: strong-seat, count: 1}]
    replies:
      miner: [{assumptions: [The disk has room.]}, {assumptions: []}, {assumptions: [There is space left.]}]
      comparator: [{groups: [{assumption: Space suffices., ids: [1, 2]}]}]
    expect:
      checks:
        - 'same(result.assumptions, [{ assumption: "Space suffices.", ids: [1, 2], kind: "deep", miners: 2, tiers: ["strong-seat"] }])'

  - name: a miner that repeats itself does not confirm itself
    input: &two-miners
      material: Run the backup every night.
      tiers: [{model: strong-seat, count: 2}]
    replies:
      miner: [{assumptions: [The disk has room., There is space left.]}, {assumptions: []}]
      comparator: [{groups: [{assumption: Space suffices., ids: [1, 2]}]}]
    expect:
      checks:
        - result.assumptions.length === 1 && result.counts.phantom === 1

  - name: a statement that the comparator leaves out is kept
    input: *two-miners
    replies:
      miner: &three-statements
        - assumptions: [The disk has room., The machine is on.]
        - assumptions: [There is space left.]
      comparator: [{groups: [{assumption: Space suffices., ids: [1, 3]}]}]
    expect:
      checks:
        - same(result.assumptions.map(found => [found.assumption, found.kind]), [["Space suffices.", "universal"], ["The machine is on.", "phantom"]])

  - name: if nothing is found, the comparator is not asked
    input: *two-miners
    replies:
      miner: [{$reply: {assumptions: []}, $repeat: 2}]
    expect:
      result: {miners: 2, counts: {universal: 0, deep: 0, contested: 0, phantom: 0}, assumptions: []}

  - name: a comparator that invents a statement breaks the run
    input: *two-miners
    replies:
      miner: *three-statements
      comparator: [{groups: [{assumption: The network is up., ids: [9]}]}]
    expect: {status: broken, broken: cites none that does not exist}

  - name: an unreadable miner is not taken to have found nothing
    input: *two-miners
    replies:
      miner: [{assumptions: []}, {$reply: I would rather not make a list., $repeat: 2}]
    expect: {status: failed, code: E402}

  - name: no tiers are refused
    input: {material: Run the backup every night., tiers: []}
    expect: {status: invalid, code: E202}

  - name: a lone miner is refused
    input: {material: Run the backup every night., tiers: [{model: strong-seat, count: 1}]}
    expect: {status: invalid, code: E202}
