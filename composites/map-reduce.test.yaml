# Scripted replies test the document, not a model.
subject: map-reduce
cases:
  - name: partial results are merged in the order of the chunks, whichever came first
    input:
      task_brief: Count the failed logins.
      chunks: [Monday had two bad passwords., Tuesday was quiet., Wednesday had one expired token.]
    replies:
      mapper:
        - {$reply: Two failures here., $after: 3}
        - {$reply: No failures here., $after: 1}
        - {$reply: One failure here., $after: 2}
      reducer: [Three logins failed.]
    expect:
      result: Three logins failed.
      checks:
        - same(state.mapper_results, ['Two failures here.', 'No failures here.', 'One failure here.'])
        - "!receives(calls.mapper[0], input.chunks[1])"
        - input.chunks.every(chunk => !receives(calls.reducer, chunk))

  - name: a single chunk is still reduced
    input: {task_brief: Count the failed logins., chunks: [Monday had two bad passwords.]}
    replies:
      mapper: [Two failures here.]
      reducer: [Two logins failed.]
    expect: {result: Two logins failed.}

  - name: chunks may be any JSON, empty or repeated
    input: {task_brief: Count the failed logins., chunks: [{day: Monday morning, failed: 2}, [], "", ""]}
    replies:
      mapper: [Two failures here., {$reply: No failures here., $repeat: 3}]
      reducer: [Two logins failed.]
    expect: {result: Two logins failed.}

  - name: a composite mapper's result reaches the reducer as an object
    input: {task_brief: Count the failed logins., chunks: [Monday had two bad passwords.], mapper: guard}
    replies:
      mapper/guard: [{reason: Counting is harmless., proceed: true}]
      mapper/target: [Two failures here.]
      reducer: [Two logins failed.]
    expect:
      checks: ["calls.reducer[0].records[0].partial_result.output === 'Two failures here.'"]

  - name: if a mapper fails, nothing is reduced
    input: {task_brief: Count the failed logins., chunks: [Monday had two bad passwords., Tuesday was quiet.]}
    replies:
      mapper: [Two failures here., {$error: the provider is down}]
    expect: {status: failed, code: E401}

  - name: no chunks are refused
    input: {task_brief: Count the failed logins., chunks: []}
    expect: {status: invalid, code: E202}
