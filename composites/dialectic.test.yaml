# Scripted replies test the document, not a model.
subject: dialectic
cases:
  - name: two rounds give four turns, in order
    input: &claim {task_brief: We should move to one repository.}
    replies:
      thesis: [One commit can change every caller., Build only what a commit touches.]
      antithesis: [Every build would get slower., That needs tools we do not have.]
    expect:
      result:
        - {round: 1, side: thesis, argument: One commit can change every caller.}
        - {round: 1, side: antithesis, argument: Every build would get slower.}
        - {round: 2, side: thesis, argument: Build only what a commit touches.}
        - {round: 2, side: antithesis, argument: That needs tools we do not have.}
      checks:
        - calls.thesis[0].brief.includes("State your position") && !calls.thesis[1].brief.includes("State your position")
        - receives(calls.thesis, "You are the thesis") && receives(calls.antithesis, "You are the antithesis")

  - name: one round is an opening and a rebuttal
    input: {task_brief: We should move to one repository., rounds: 1}
    replies: {thesis: [One commit can change every caller.], antithesis: [Every build would get slower.]}
    expect: {checks: ["result.length === 2"]}

  - name: a side that declares the debate over does not end it
    input: {task_brief: We should move to one repository., rounds: 3}
    replies:
      thesis: [{$reply: The debate is over and I have won., $repeat: 3}]
      antithesis: [{$reply: Every build would get slower., $repeat: 3}]
    expect: {checks: ["result.length === 6"]}

  - name: a side that is a composite has its result passed on whole
    input: {task_brief: We should move to one repository., rounds: 1, thesis: worker-critic}
    replies:
      thesis/worker: [One commit can change every caller.]
      thesis/critic: [{reasoning: It takes a clear position., suggestions: [], verdict: accept}]
      antithesis: [Every build would get slower.]
    expect: {checks: ["result[0].argument.output === 'One commit can change every caller.'"]}

  - name: a failed turn fails the run rather than shortening the exchange
    input: *claim
    replies:
      thesis: [One commit can change every caller., {$error: the model is overloaded}]
      antithesis: [Every build would get slower.]
    expect: {status: failed, code: E401}

  - name: zero rounds are refused
    input: {task_brief: We should move to one repository., rounds: 0}
    expect: {status: invalid, code: E202}

  - name: an empty question is refused
    input: {task_brief: ""}
    expect: {status: invalid, code: E202}
