# Scripted replies test the program, not a model.
subject: prompt-ab
cases:
  - name: the prompt with the steadier answers wins
    input: &prompts
      label_a: the open prompt
      label_b: the closed prompt
      candidate_a: {task_brief: Who should handle this?, material: My parcel is late.}
      candidate_b: {task_brief: Answer billing or shipping., material: My parcel is late.}
    replies:
      measurement/probe: &samples
        - {$reply: The shipping team., $repeat: 2}
        - The warehouse staff.
        - The courier's help desk.
        - Whoever handles refunds.
        - {$reply: shipping, $repeat: 5}
      measurement/analyst: &readings
        - {what_varies: The team that is named., classification: underdetermined}
        - {what_varies: Nothing at all., classification: deterministic}
      ranker/judge:
        - &second {evidence: The second agrees every time., verdict: second, magnitude: clear}
        - &first {evidence: The first agrees every time., verdict: first, magnitude: clear}
        - *second
        - *first
    expect:
      checks:
        - result.winner === "the closed prompt"
        - result.profile_a.agreement === 0.4 && result.profile_b.agreement === 1

  - name: a judge that follows the order picks no winner
    input: *prompts
    replies:
      measurement/probe: *samples
      measurement/analyst: *readings
      ranker/judge: [{$reply: *first, $repeat: 4}]
    expect:
      checks:
        - result.winner === null && result.flip_rate === 1
