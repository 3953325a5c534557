# Scripted replies test the document, not a model.
subject: pipeline
cases:
  - name: each stage gets the output of the one before, and no earlier one
    input: {task_brief: Announce the new release., stages: [draft, edit, translate]}
    replies:
      stages: [Version two are out., Version two is out., La version deux est sortie.]
    expect:
      result: La version deux est sortie.
      checks: ["!receives(calls.stages[2], 'Version two are out.')"]

  - name: each stage gets its own instruction and no other
    input:
      task_brief: Announce the new release.
      stages: [writer, writer]
      instructions: [Write a single sentence., Translate it into French.]
    replies:
      stages: [Version two is out., La version deux est sortie.]
    expect:
      result: La version deux est sortie.
      checks:
        - "!receives(calls.stages[0], input.instructions[1])"
        - "!receives(calls.stages[1], input.instructions[0])"

  - name: one stage gets the task word for word
    input: {task_brief: Announce the new release., stages: [draft]}
    replies:
      stages: [Version two is out.]
    expect:
      result: Version two is out.
      checks: ["calls.stages[0].brief === input.task_brief"]

  - name: a composite's result is passed on whole
    input: {task_brief: Announce the new release., stages: [guard, translate]}
    replies:
      stages: [{proceeded: true, reason: It is public news., output: Version two is out.}, La version deux est sortie.]
    expect:
      checks: ["calls.stages[1].records[0].previous_output.output === 'Version two is out.'"]

  - name: a guard that says no stops the pipeline
    input: {task_brief: Announce the secret merger., stages: [guard, translate]}
    replies:
      stages/guard: [{reason: The merger is confidential., proceed: false}]
    expect: {status: failed, code: E404}

  - name: a lost race stops the pipeline
    input: {task_brief: Announce the new release., stages: [race, translate]}
    replies:
      stages/candidates: [{$error: the provider is down}]
    expect: {status: failed, code: E404}

  - name: a stage that fails stops the pipeline
    input: {task_brief: Announce the new release., stages: [draft, edit, translate]}
    replies:
      stages: [Version two are out., {$error: the provider is down}]
    expect: {status: failed, code: E401}

  - name: instructions that do not match the stages are refused
    input: {task_brief: Announce the new release., stages: [draft, edit], instructions: [Write a single sentence.]}
    expect: {status: invalid, code: E202}

  - name: no stages are refused
    input: {task_brief: Announce the new release., stages: []}
    expect: {status: invalid, code: E202}
