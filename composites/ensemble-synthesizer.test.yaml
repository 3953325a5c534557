# Scripted replies test the document, not a model.
subject: ensemble-synthesizer
cases:
  - name: the synthesis may side with a lone member
    input: &task {task_brief: "How many days had February 1900?"}
    replies:
      ensemble_member: [It had 29 days., 29 as it divides by four., 28 as centuries must divide by 400.]
      synthesizer:
        - &synthesis
          disagreements: [Whether 1900 was a leap year.]
          reasoning: Only the third answer applies the rule for centuries.
          answer: It had 28 days.
          confidence: 0.9
    expect: {result: *synthesis}

  - name: answers keep their order when they arrive out of it
    input: {task_brief: "How many days had February 1900?", ensemble_size: 2}
    replies:
      ensemble_member: [{$reply: The slow answer is 28., $after: 1}, The quick answer is 29.]
      synthesizer: [*synthesis]
    expect: {checks: ["same(state.member_results, ['The slow answer is 28.', 'The quick answer is 29.'])"]}

  - name: a single member that is a composite has its result passed on whole
    input: {task_brief: "How many days had February 1900?", ensemble_size: 1, ensemble_member: worker-critic}
    replies:
      ensemble_member/worker: [It had 28 days.]
      ensemble_member/critic: [{reasoning: That is the right count., suggestions: [], verdict: accept}]
      synthesizer: [*synthesis]
    expect: {checks: ["calls.synthesizer[0].records[0].answer.accepted"]}

  - name: a confidence out of range is asked for again
    input: *task
    replies:
      ensemble_member: [{$reply: It had 28 days., $repeat: 3}]
      synthesizer: [{disagreements: [], reasoning: They all agree., answer: It had 28 days., confidence: 95}, *synthesis]
    expect: {result: *synthesis}

  - name: a synthesizer that only writes prose fails the run
    input: *task
    replies:
      ensemble_member: [{$reply: It had 28 days., $repeat: 3}]
      synthesizer: [{$reply: I am fairly sure of 28., $repeat: always}]
    expect: {status: failed, code: E402}

  - name: a failed member is not silently left out
    input: *task
    replies:
      ensemble_member: [It had 28 days., It had 29 days., {$error: the model is overloaded}]
    expect: {status: failed, code: E401}

  - name: an empty ensemble is refused
    input: {task_brief: "How many days had February 1900?", ensemble_size: 0}
    expect: {status: invalid, code: E202}

  - name: an empty task is refused
    input: {task_brief: ""}
    expect: {status: invalid, code: E202}
