# Scripted replies test the document, not a model. In each round the judge sees A first, then B first.
subject: fair-ranker
cases:
  - name: a judge that always prefers the first position gives a tie
    input: &slogans
      task_brief: Which slogan is easier to remember?
      records: [Fresh bread daily., We bake a range of goods each morning.]
    replies:
      judge: [{$reply: &first {evidence: The first is catchier., verdict: first, magnitude: decisive}, $repeat: 6}]
    expect:
      result:
        evidence: "Rounds: 0 to A, 0 to B, 0 tied, 3 flipped by the order."
        verdict: tie
        magnitude: marginal
        rounds: 3
        wins: {A: 0, B: 0}
        flip_rate: 1
        flip_rate_interval: [0.292, 1]

  - name: so does a judge that always prefers the second
    input: *slogans
    replies:
      judge: [{$reply: &second {evidence: The second is catchier., verdict: second, magnitude: clear}, $repeat: 6}]
    expect:
      checks:
        - result.verdict === "tie" && result.flip_rate === 1

  - name: a preference that survives the swap wins, by its smallest magnitude
    input: *slogans
    replies:
      judge: [*first, *second, *first, *second, *first, *second]
    expect:
      result:
        evidence: >-
          Rounds: 3 to A, 0 to B, 0 tied, 0 flipped by the order.
          With A first and B second, the judge said: The first is catchier.
        verdict: A
        magnitude: clear
        rounds: 3
        wins: {A: 3, B: 0}
        flip_rate: 0
        flip_rate_interval: [0, 0.708]

  - name: B wins with two rounds of three, and the flipped round does not set the magnitude
    input: *slogans
    replies:
      judge: [*first, &tie {evidence: They are much alike., verdict: tie, magnitude: marginal}, *second, *first, *second, *first]
    expect:
      checks:
        - result.verdict === "B" && result.magnitude === "clear" && result.evidence.endsWith("The second is catchier.")
        - result.flip_rate === 0.333 && same(result.flip_rate_interval, [0.008, 0.906])

  - name: half the rounds are not enough, and a tie in both orders is no flip
    input: {task_brief: Which is shorter?, records: [One short line., Another short line.], rounds: 2}
    replies:
      judge: [*first, *second, *tie, *tie]
    expect:
      checks:
        - result.verdict === "tie" && result.wins.A === 1 && result.flip_rate === 0

  - name: the labels of contrastive-probe never reach the judge
    input:
      task_brief: Which is more repeatable?
      records: [{candidate: A, profile: {agreement: 0.4}}, {candidate: B, profile: {agreement: 0.9}}]
      rounds: 1
    replies:
      judge: [*second, *first]
    expect:
      checks:
        - result.verdict === "B"
        - 'same(calls.judge[1].records[0], { position: "first", content: { profile: { agreement: 0.9 } } })'

  - name: a candidate field that is no label is kept, and a candidate may be null
    input: {task_brief: Who fits the post better?, records: [{candidate: Ada Byron, years: 9}, null], rounds: 1}
    replies:
      judge: [*first, *second]
    expect:
      checks:
        - receives(calls.judge, "Ada Byron")

  - name: an unreadable judgement fails the run, and is not counted as a tie
    input: {task_brief: Which is shorter?, records: [One short line., Another short line.], rounds: 1}
    replies:
      judge: [*first, {$reply: {evidence: I like A., verdict: A, magnitude: clear}, $repeat: 2}]
    expect: {status: failed, code: E402}

  - name: three candidates are refused
    input: {task_brief: Which is best?, records: [One line., Two lines., Three lines.]}
    expect: {status: invalid, code: E202}

  - name: no rounds are refused
    input: {task_brief: Which is best?, records: [One line., Two lines.], rounds: 0}
    expect: {status: invalid, code: E202}

  - name: the judge may say where the loser is better
    input: {task_brief: Which is clearer?, records: [Pay soon., Pay by 1 March.], rounds: 1}
    replies:
      judge:
        - {evidence: The second has a date., verdict: second, magnitude: clear, loser_better_at: It is shorter.}
        - {evidence: The first has a date., verdict: first, magnitude: clear}
    expect:
      checks:
        - result.verdict === "B" && result.loser_better_at === "It is shorter."

  - name: where the loser is better comes from the first reply that says so
    input: {task_brief: Which is clearer?, records: [Pay soon., Pay by 1 March.], rounds: 1}
    replies:
      judge: [*second, {<<: *first, loser_better_at: It is shorter.}]
    expect:
      checks:
        - result.verdict === "B" && result.loser_better_at === "It is shorter."

  - name: a tie has no loser, whatever the judge says of one
    input: {task_brief: Which is shorter?, records: [One short line., Another short line.], rounds: 1}
    replies:
      judge: [{<<: *tie, loser_better_at: It is plainer.}, *tie]
    expect:
      checks:
        - result.verdict === "tie" && !("loser_better_at" in result)

  # A judge that flips 97.5% of rounds gets through one without a flip 2.5% of the time.
  - name: one round without a flip rules out only the highest flip rates
    input: {task_brief: Which is shorter?, records: [One short line., Another short line.], rounds: 1}
    replies:
      judge: [*first, *second]
    expect:
      checks:
        - same(result.flip_rate_interval, [0, 0.975])
