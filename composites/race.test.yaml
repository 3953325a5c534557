# Scripted replies test the document, not a model.
subject: race
cases:
  - name: the first reply wins while the others are still pending
    input: {task_brief: Name the capital of Australia., candidates: [slow, quick, slower]}
    replies:
      candidates:
        - {$reply: Canberra is the capital., $after: 2}
        - {$reply: It is Canberra., $after: 1}
        - {$reply: The capital is Canberra., $after: 3}
    expect:
      result: {succeeded: true, output: It is Canberra., winner: quick, attempts: 1, failure_history: []}
      checks: ["calls.candidates[0].reply === null && calls.candidates[2].reply === null"]

  - name: a quick error does not end the race
    input: {task_brief: Name the capital of Australia., candidates: [slow, quick]}
    replies:
      candidates: [{$reply: It is Canberra., $after: 2}, {$error: the provider is down, $after: 1}]
    expect:
      checks:
        - result.winner === 'slow' && result.attempts === 2
        - result.failure_history[0].cause === 'error' && result.failure_history[0].reason.includes('the provider is down')

  - name: a rejected reply loses to a later one, and the last candidate is not awaited
    input:
      task_brief: Name the capital of Australia.
      acceptance_criteria: It names the seat of parliament.
      candidates: [quick, slow, slower]
    replies:
      candidates:
        - {$reply: It is Sydney., $after: 1}
        - {$reply: It is Canberra., $after: 2}
        - {$reply: The capital is Canberra., $after: 9}
      default: [{reason: Parliament is elsewhere., acceptable: false}, {reason: Parliament sits there., acceptable: true}]
    expect:
      result:
        succeeded: true
        output: It is Canberra.
        winner: slow
        attempts: 2
        failure_history: [{position: 1, name: quick, cause: rejected, reason: Parliament is elsewhere., output: It is Sydney.}]
      checks: ["calls.candidates[2].reply === null"]

  - name: a slow evaluation holds up no other
    input:
      task_brief: Name the capital of Australia.
      acceptance_criteria: It names the seat of parliament.
      candidates: [quick, slow]
      evaluator: examiner
    replies:
      candidates: [{$reply: Canberra is the capital., $after: 1}, {$reply: It is Canberra., $after: 2}]
      evaluator:
        - {$reply: {reason: That is the right city., acceptable: true}, $after: 9}
        - {reason: Parliament sits there., acceptable: true}
    expect:
      result: {succeeded: true, output: It is Canberra., winner: slow, attempts: 1, failure_history: []}
      checks: ["calls.evaluator[0].reply === null"]

  - name: when every reply is rejected, the result says so
    input:
      task_brief: Name the capital of Australia.
      acceptance_criteria: It names the seat of parliament.
      candidates: [twin, twin]
      evaluator: examiner
    replies:
      candidates: [{$reply: It is Sydney., $after: 1}, {$reply: It is Melbourne., $after: 2}]
      evaluator: [{reason: Parliament is elsewhere., acceptable: false}, {reason: It was until 1927., acceptable: false}]
    expect:
      failure:
        succeeded: false
        output: null
        winner: null
        attempts: 2
        failure_history:
          - {position: 1, name: twin, cause: rejected, reason: Parliament is elsewhere., output: It is Sydney.}
          - {position: 2, name: twin, cause: rejected, reason: It was until 1927., output: It is Melbourne.}

  - name: an unreadable evaluation approves nothing and is blamed on the evaluator
    input: {task_brief: Name the capital of Australia., acceptance_criteria: It names the seat of parliament., candidates: [quick]}
    replies:
      candidates: [It is Canberra.]
      default: [{$reply: "Yes, that is acceptable.", $repeat: always}]
    expect:
      status: failed
      checks:
        - "!result.succeeded"
        - result.failure_history[0].cause === 'evaluator' && result.failure_history[0].output === 'It is Canberra.'

  - name: blank, null and unsuccessful replies cannot win
    input: {task_brief: Name the capital of Australia., candidates: [guard, guard, guard, guard, guard]}
    replies:
      candidates:
        - {$reply: "  ", $after: 1}
        - {$reply: null, $after: 2}
        - {$reply: {proceeded: false}, $after: 3}
        - {$reply: {succeeded: false}, $after: 4}
        - {$reply: {proceeded: true, output: It is Canberra.}, $after: 5}
    expect:
      checks:
        - result.output.output === 'It is Canberra.' && result.attempts === 5
        - result.failure_history.every(failure => failure.cause === 'unusable')

  - name: without criteria a bound evaluator is not asked
    input: {task_brief: Name the capital of Australia., candidates: [quick], evaluator: examiner}
    replies:
      candidates: [It is Canberra.]
    expect:
      checks: [result.succeeded]

  - name: no candidates are refused
    input: {task_brief: Name the capital of Australia., candidates: []}
    expect: {status: invalid, code: E202}
