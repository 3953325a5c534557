# Scripted replies test the document, not a model.
subject: refine
cases:
  - name: a draft is revised until its score reaches the threshold
    input: {task_brief: Write a slogan for a bakery.}
    replies:
      refiner: [We sell some bread., Warm bread before sunrise.]
      evaluator: [{critique: It is flat and vague., score: 0.3}, {critique: It is vivid and short., score: 0.9}]
    expect:
      result: {succeeded: true, output: Warm bread before sunrise., score: 0.9, critique: It is vivid and short., rounds_used: 2}

  - name: a score equal to the threshold is enough
    input: {task_brief: Write a slogan for a bakery.}
    replies:
      refiner: [Warm bread before sunrise.]
      evaluator: [{critique: It is good enough., score: 0.8}]
    expect:
      checks: [result.succeeded, result.rounds_used === 1]

  - name: when the rounds run out, the best draft is returned as a failure
    input: {task_brief: Write a slogan for a bakery.}
    replies:
      refiner: [We sell some bread., Fresh bread every day., Bread is what we have.]
      evaluator:
        - {critique: It is flat and vague., score: 0.3}
        - {critique: It is clear but worn., score: 0.6}
        - {critique: It has got worse., score: 0.2}
    expect:
      result: {succeeded: false, output: Fresh bread every day., score: 0.6, critique: It is clear but worn., rounds_used: 3}

  - name: of two equal scores the later draft is kept, even at zero
    input: {task_brief: Write a slogan for a bakery., max_rounds: 2}
    replies:
      refiner: [We sell some tyres., We sell many tyres.]
      evaluator: [{$reply: {critique: It is not about bread., score: 0}, $repeat: 2}]
    expect:
      result: {succeeded: false, output: We sell many tyres., score: 0, critique: It is not about bread., rounds_used: 2}

  - name: a threshold of zero accepts the first draft
    input: {task_brief: Write a slogan for a bakery., threshold: 0}
    replies:
      refiner: [We sell some tyres.]
      evaluator: [{critique: It is not about bread., score: 0}]
    expect:
      checks: [result.succeeded]

  - name: a score out of ten is asked for again, not taken as a pass
    input: {task_brief: Write a slogan for a bakery., max_rounds: 1}
    replies:
      refiner: [We sell some bread.]
      evaluator: [{critique: It is flat and vague., score: 3}, {critique: It is flat and vague., score: 0.3}]
    expect:
      checks: ["!result.succeeded", result.score === 0.3]

  - name: a score in prose fails the run
    input: {task_brief: Write a slogan for a bakery.}
    replies:
      refiner: [We sell some bread.]
      evaluator: [{$reply: I would give it 0.95 overall., $repeat: always}]
    expect: {status: failed, code: E402}

  - name: a composite refiner's drafts stay objects
    input: {task_brief: Write a slogan for a bakery., refiner: guard}
    replies:
      refiner/guard: [{$reply: {reason: Slogans are harmless., proceed: true}, $repeat: 2}]
      refiner/target: [We sell some bread., Warm bread before sunrise.]
      evaluator: [{critique: It is flat and vague., score: 0.3}, {critique: It is vivid and short., score: 0.9}]
    expect:
      checks: ["result.output.output === 'Warm bread before sunrise.'"]

  - name: zero rounds are refused
    input: {task_brief: Write a slogan for a bakery., max_rounds: 0}
    expect: {status: invalid, code: E202}

  - name: a threshold that no score can reach is refused
    input: {task_brief: Write a slogan for a bakery., threshold: 8}
    expect: {status: invalid, code: E202}
