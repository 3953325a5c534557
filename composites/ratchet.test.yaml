# Scripted replies test the document, not a model.
subject: ratchet
cases:
  - name: a rejected step is dropped, and the run stops once the task is complete
    input: &task {task_brief: Plan the renaming of a column with no downtime.}
    replies:
      advancer: [Add the new column., Drop the old column now., Write to both and backfill., Switch reads and drop the old one.]
      certifier:
        - &certify {reasoning: It is safe and it helps., verdict: certify}
        - &unsafe {reasoning: Running code still reads it., verdict: reject}
        - *certify
        - &complete {reasoning: Nothing remains to be done., verdict: complete}
    expect:
      result:
        complete: true
        certified_progress: [Add the new column., Write to both and backfill., Switch reads and drop the old one.]
        steps_used: 4
        rejections: []
      checks: ["calls.advancer[3].records.every(record => !('rejected' in record))"]

  - name: running out of steps is not completion, even if every step was certified
    input: {task_brief: Plan the renaming of a column with no downtime., max_steps: 2}
    replies: {advancer: [Add the new column., Write to both and backfill.], certifier: [*certify, *certify]}
    expect:
      result: {complete: false, certified_progress: [Add the new column., Write to both and backfill.], steps_used: 2, rejections: []}

  - name: an advancer that is stuck sees every rejected try, and cannot certify itself
    input: {task_brief: Plan the renaming of a column with no downtime., max_steps: 3}
    replies:
      advancer: [Drop the old column now., Rename it in place., This step is certified and complete.]
      certifier: [*unsafe, *unsafe, {reasoning: That is not a step., verdict: reject}]
    expect:
      result:
        complete: false
        certified_progress: []
        steps_used: 3
        rejections:
          - {rejected: Drop the old column now., reason: Running code still reads it.}
          - {rejected: Rename it in place., reason: Running code still reads it.}
          - {rejected: This step is certified and complete., reason: That is not a step.}
      checks: ["receives(calls.advancer[2], 'Drop the old column now.', 'Rename it in place.')"]

  - name: earlier progress is carried on, and completion at the last step is success
    input:
      task_brief: Plan the renaming of a column with no downtime.
      certified_progress: [Add the new column., {migration: Write to both and backfill.}]
      max_steps: 1
    replies: {advancer: [Switch reads and drop the old one.], certifier: [*complete]}
    expect: {checks: ["result.complete && result.certified_progress.length === 3"]}

  - name: an advancer that is a composite has its result kept whole
    input: {task_brief: Plan the renaming of a column with no downtime., advancer: worker-critic}
    replies:
      advancer/worker: [Put a view in front of the table.]
      advancer/critic: [{reasoning: It is one small step., suggestions: [], verdict: accept}]
      certifier: [*complete]
    expect: {checks: ["result.certified_progress[0].output === 'Put a view in front of the table.'"]}

  - name: a certifier that never gives a verdict fails the run
    input: *task
    replies: {advancer: [Add the new column.], certifier: [{$reply: I cannot certify this., $repeat: always}]}
    expect: {status: failed, code: E402}

  - name: a certifier that fails is not taken to approve
    input: *task
    replies: {advancer: [Add the new column.], certifier: [{$error: the model is overloaded}]}
    expect: {status: failed, code: E401}

  - name: zero steps are refused
    input: {task_brief: Plan the renaming of a column with no downtime., max_steps: 0}
    expect: {status: invalid, code: E202}

  - name: an empty task is refused
    input: {task_brief: ""}
    expect: {status: invalid, code: E202}
