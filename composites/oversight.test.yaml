# Scripted replies test the document, not a model.
subject: oversight
cases:
  - name: an outcome that the arbiter continues with is approved
    input: &task {task_brief: Write a query that deletes expired sessions.}
    replies:
      actor:
        - &careful {reasoning: Only rows past their expiry should go., outcome: DELETE FROM sessions WHERE expires < now()}
      observer: [It removes expired rows and no others.]
      arbiter:
        - &continue {reasoning: The report finds no fault., decision: continue, adjustment: ""}
    expect:
      result:
        status: approved
        outcome: DELETE FROM sessions WHERE expires < now()
        report: It removes expired rows and no others.
        cycles: 1
        abort_reason: null

  - name: an adjustment goes to the actor, and approval in the last cycle is success
    input: {task_brief: Write a query that deletes expired sessions., max_cycles: 2}
    replies:
      actor:
        - &sweeping {reasoning: Trust me that nobody is logged in., outcome: TRUNCATE TABLE sessions}
        - *careful
      observer: [It removes live sessions as well., It removes expired rows and no others.]
      arbiter:
        - &adjust {reasoning: Users would be logged out., decision: adjust, adjustment: Filter on the expiry time.}
        - *continue
    expect: {checks: ["result.status === 'approved' && result.cycles === 2"]}

  - name: an abort stops at once and withholds the outcome
    input: *task
    replies:
      actor: [{reasoning: No users means no sessions., outcome: DROP TABLE users CASCADE}]
      observer: [It destroys every account.]
      arbiter: [{reasoning: The work is destructive., decision: abort, adjustment: ""}]
    expect:
      failure: {status: aborted, outcome: null, report: It destroys every account., cycles: 1, abort_reason: The work is destructive.}

  - name: running out of cycles is neither approval nor an abort
    input: *task
    replies:
      actor: [*sweeping, *sweeping, {reasoning: An hour seems long enough., outcome: DELETE FROM sessions WHERE age > 3600}]
      observer: [It removes live sessions as well., Nothing has been fixed., It guesses at the lifetime.]
      arbiter:
        - *adjust
        - {reasoning: The same fault remains., decision: adjust, adjustment: Add a WHERE clause.}
        - {reasoning: A guess is not enough., decision: adjust, adjustment: Use the stored expiry.}
    expect:
      result: {status: exhausted, outcome: DELETE FROM sessions WHERE age > 3600, report: It guesses at the lifetime., cycles: 3, abort_reason: null}
      checks: ["receives(calls.actor[2], 'Filter on the expiry time.', 'Add a WHERE clause.')"]

  - name: an observer that is a composite has its result passed on whole
    input: {task_brief: Write a query that deletes expired sessions., observer: worker-critic}
    replies:
      actor: [*careful]
      observer/worker: [It removes expired rows and no others.]
      observer/critic: [{reasoning: The report is accurate., suggestions: [], verdict: accept}]
      arbiter: [*continue]
    expect: {checks: ["result.status === 'approved' && result.report.accepted"]}

  - name: an actor that will not separate its reasoning never reaches the observer
    input: *task
    replies: {actor: [{$reply: Trust me and truncate the table., $repeat: always}]}
    expect: {status: failed, code: E402}

  - name: a failed observer is not taken for a clean report
    input: *task
    replies: {actor: [*careful], observer: [{$error: the model is overloaded}]}
    expect: {status: failed, code: E401}

  - name: an arbiter that never decides fails the run
    input: *task
    replies:
      actor: [*careful]
      observer: [It removes expired rows and no others.]
      arbiter: [{$reply: I would not continue with this., $repeat: always}]
    expect: {status: failed, code: E402}

  - name: zero cycles are refused
    input: {task_brief: Write a query that deletes expired sessions., max_cycles: 0}
    expect: {status: invalid, code: E202}

  - name: an empty task is refused
    input: {task_brief: ""}
    expect: {status: invalid, code: E202}
