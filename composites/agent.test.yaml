# Scripted replies test the document, not a model.
subject: agent
cases:
  - name: without tools it is one call
    input: {task_brief: Name a prime., system: Be brief., messages: [{role: user, content: Hello}, {role: assistant, content: Hi}]}
    replies:
      agent: [Seven.]
    expect:
      result: Seven.
      checks:
        - calls.agent[0].system === "Be brief." && calls.agent[0].messages.length === 2

  - name: a tool's result goes back to the model, and nobody is asked
    input: {task_brief: What is in stock?, tools: [stock], gated: [order]}
    replies:
      agent: [{$tools: [{name: stock, input: {item: nails}}]}, 40 boxes.]
      tools: [{boxes: 40}]
    expect:
      result: 40 boxes.
      checks:
        - 'same(calls.agent[1].results, [{ result: { boxes: 40 } }])'
        - calls.approver.length === 0

  - name: of two gated calls, only the approved one is made
    input: {task_brief: Order nails and screws., gated: [order]}
    replies:
      agent:
        - $tools: [{name: order, input: {item: nails}}, {name: order, input: {item: screws}}]
        - The nails are ordered.
      approver: [{approved: true}, {approved: false, reason: We have enough.}]
      gated: [ordered]
    expect:
      checks:
        - 'same(calls.gated.map(call => call.input), [{ item: "nails" }])'

  - name: with no answer from a person the run waits
    input: {task_brief: Order nails., gated: [order]}
    replies:
      agent: [{$tools: [{name: order, input: {item: nails}}]}]
    expect: {status: waiting}

  - name: a model that never stops fails the run
    input: {task_brief: What is in stock?, tools: [stock], max_steps: 2}
    replies:
      agent: [{$tools: [{name: stock}], $repeat: 2}]
      tools: [{boxes: 40}]
    expect: {status: failed, code: E417}

  - name: input cannot choose the approver
    input: {task_brief: Order nails., gated: [order], approver: default}
    expect: {status: invalid, code: E212}
