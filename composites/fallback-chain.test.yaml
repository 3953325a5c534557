# Scripted replies test the document, not a model.
subject: fallback-chain
cases:
  - name: when the first delegate succeeds, no other is called
    input: {task_brief: Name the capital of Australia., chain: [small, large]}
    replies:
      chain: [It is Canberra.]
    expect:
      result: {succeeded: true, output: It is Canberra., winner: small, attempts: 1, failure_history: []}

  - name: an error falls through to the next delegate
    input: {task_brief: Name the capital of Australia., chain: [small, large, largest]}
    replies:
      chain: [{$error: the provider is down}, It is Canberra.]
    expect:
      checks:
        - result.winner === 'large' && result.attempts === 2
        - result.failure_history[0].cause === 'error' && result.failure_history[0].reason.includes('the provider is down')

  - name: the default seat holds replies to the criteria
    input: {task_brief: Name the capital of Australia., failure_criteria: It gives no city., chain: [small, large]}
    replies:
      chain: [I do not know., It is Canberra.]
      default: [{reason: There is only a shrug., failed: true}, {reason: "No error, no failure: a city is named.", failed: false}]
    expect:
      result:
        succeeded: true
        output: It is Canberra.
        winner: large
        attempts: 2
        failure_history: [{position: 1, name: small, cause: rejected, reason: There is only a shrug., output: I do not know.}]

  - name: when a bound evaluator rejects every reply, the result says so
    input: {task_brief: Name the capital of Australia., failure_criteria: It gives no city., chain: [twin, twin], evaluator: examiner}
    replies:
      chain: [I do not know., Somewhere in the south.]
      evaluator: [{reason: There is only a shrug., failed: true}, {reason: That is a region., failed: true}]
    expect:
      failure:
        succeeded: false
        output: null
        winner: null
        attempts: 2
        failure_history:
          - {position: 1, name: twin, cause: rejected, reason: There is only a shrug., output: I do not know.}
          - {position: 2, name: twin, cause: rejected, reason: That is a region., output: Somewhere in the south.}

  - name: an unreadable evaluation approves nothing and is blamed on the evaluator
    input: {task_brief: Name the capital of Australia., failure_criteria: It gives no city., chain: [small, large]}
    replies:
      chain: [Canberra is the capital., It is Canberra.]
      default: [{$reply: It did not fail., $repeat: 2}, {reason: A city is named., failed: false}]
    expect:
      checks:
        - result.winner === 'large'
        - result.failure_history[0].cause === 'evaluator' && result.failure_history[0].output === 'Canberra is the capital.'

  - name: blank, null and unsuccessful replies fall through
    input: {task_brief: Name the capital of Australia., chain: [guard, guard, guard, guard, guard]}
    replies:
      chain: ["  ", null, {proceeded: false}, {succeeded: false}, {proceeded: true, output: It is Canberra.}]
    expect:
      checks:
        - result.output.output === 'It is Canberra.' && result.attempts === 5
        - result.failure_history.every(failure => failure.cause === 'unusable')

  - name: a lost race falls through to the next composite
    input: {task_brief: Name the capital of Australia., chain: [race, retry-with-learning]}
    replies:
      chain/candidates: [{$error: the provider is down}]
      chain/target: [It is Canberra.]
    expect:
      checks: ["result.winner === 'retry-with-learning' && result.output.output === 'It is Canberra.'"]

  - name: an empty chain is refused
    input: {task_brief: Name the capital of Australia., chain: []}
    expect: {status: invalid, code: E202}
