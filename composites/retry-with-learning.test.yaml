# Scripted replies test the document, not a model.
subject: retry-with-learning
cases:
  - name: a first attempt that succeeds is not retried
    input: {task_brief: Write a query that counts orders.}
    replies:
      target: [SELECT count(*) FROM orders]
    expect:
      result: {succeeded: true, output: SELECT count(*) FROM orders, attempts: 1, failure_history: []}

  - name: each retry gets every earlier failure, of whatever cause
    input: {task_brief: Write a query that counts orders., failure_criteria: It does not aggregate.}
    replies:
      target: [SELECT id FROM orders, {$error: the provider is down}, SELECT count(*) FROM orders]
      default: [{reason: It lists rows instead., failed: true}, {reason: It returns one number., failed: false}]
    expect:
      checks:
        - result.succeeded && result.attempts === 3
        - same(result.failure_history.map(failure => failure.cause), ['rejected', 'error'])
        - receives(calls.target[2], 'SELECT id FROM orders', 'It lists rows instead.', 'the provider is down')

  - name: by default there are three retries after the first attempt
    input: {task_brief: Write a query that counts orders.}
    replies:
      target: [{$error: the provider is down, $repeat: 4}]
    expect:
      status: failed
      checks: ["!result.succeeded && result.output === null && result.attempts === 4"]

  - name: when a bound evaluator rejects every attempt, the result says so
    input: {task_brief: Write a query that counts orders., failure_criteria: It does not aggregate., max_retries: 1, evaluator: examiner}
    replies:
      target: [SELECT id FROM orders, SELECT total FROM orders]
      evaluator: [{reason: It lists rows instead., failed: true}, {reason: That is only a column., failed: true}]
    expect:
      failure:
        succeeded: false
        output: null
        attempts: 2
        failure_history:
          - {attempt: 1, cause: rejected, reason: It lists rows instead., output: SELECT id FROM orders}
          - {attempt: 2, cause: rejected, reason: That is only a column., output: SELECT total FROM orders}

  - name: an unreadable evaluation approves nothing, and the target is not made to retry for it
    input: {task_brief: Write a query that counts orders., failure_criteria: It does not aggregate.}
    replies:
      target: [SELECT count(*) FROM orders]
      default: [{$reply: It did not fail., $repeat: always}]
    expect:
      status: failed
      checks:
        - "!result.succeeded && result.attempts === 1"
        - result.failure_history[0].cause === 'evaluator' && result.failure_history[0].output === 'SELECT count(*) FROM orders'

  - name: blank, null and unsuccessful replies are retried
    input: {task_brief: Write a query that counts orders., target: race, max_retries: 4}
    replies:
      target: ["  ", null, {proceeded: false}, {succeeded: false}, {succeeded: true, output: SELECT count(*) FROM orders}]
    expect:
      checks:
        - result.output.output === 'SELECT count(*) FROM orders' && result.attempts === 5
        - result.failure_history.every(failure => failure.cause === 'unusable')

  - name: zero retries means one attempt
    input: {task_brief: Write a query that counts orders., max_retries: 0}
    replies:
      target: [{$error: the provider is down}]
    expect:
      status: failed
      checks: ["!result.succeeded && result.attempts === 1"]

  - name: a negative number of retries is refused
    input: {task_brief: Write a query that counts orders., max_retries: -1}
    expect: {status: invalid, code: E202}
