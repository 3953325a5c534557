# Scripted replies test the program, not a model. The checks use the two conditions of the README's gate.
subject: review-gate
cases:
  - name: a sound change passes
    input: {diff: "+    return sorted(orders)"}
    replies:
      worker: [&nothing-found {findings: []}]
      critic: [&accept {reasoning: The review fits the diff., suggestions: [], verdict: accept}]
    expect:
      checks:
        - result.accepted && result.output.findings.every(found => found.severity !== "blocker")
        - receives([...calls.worker, ...calls.critic], "return sorted(orders)")

  - name: a blocker that the first review missed stops the change
    input: &unsafe {diff: "+    db.execute(query + email)"}
    replies:
      worker:
        - *nothing-found
        - findings: [{file: orders.py, quote: query + email, problem: The address can inject SQL., severity: blocker}]
      critic:
        - &reject {reasoning: It misses how the query is built., suggestions: [Look at the query.], verdict: reject}
        - *accept
    expect:
      checks:
        - result.accepted && result.output.findings.some(found => found.severity === "blocker")

  - name: a review that is never accepted stops the change, though it lists no blocker
    input: *unsafe
    replies:
      worker: [*nothing-found, *nothing-found]
      critic: [*reject, *reject]
    expect:
      checks:
        - "!result.accepted"

  - name: a review in prose fails the run
    input: *unsafe
    replies:
      worker: [{$reply: Looks good to me., $repeat: 2}]
    expect: {status: failed, code: E402}

  - name: a missing diff is refused
    expect: {status: invalid, code: E202}
