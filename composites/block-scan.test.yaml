# Scripted replies test the machinery, not a model.
subject: block-scan
cases:
  - name: three blocks meet in three requests, and the pairs are joined
    input: &five
      task_brief: Find pairs.
      block_size: 2
      records: [{occurrence_id: a}, {occurrence_id: b}, {occurrence_id: c}, {occurrence_id: d}, {occurrence_id: e}]
    replies:
      scanner: [{pairs: [{a: a, b: d}]}, &none {pairs: []}, {pairs: [{a: c, b: e}]}]
    expect:
      result: {pairs: [{a: a, b: d}, {a: c, b: e}]}
      checks: ['same(calls.scanner.map(call => call.records.map(one => one.occurrence_id).join("")), ["abcd", "abe", "cde"])']

  - name: one block is one request
    input: {task_brief: Find pairs., block_size: 2, records: [{occurrence_id: a}, {occurrence_id: b}]}
    replies: {scanner: [*none]}
    expect: {result: *none}

  - name: an unknown id ends the run
    input: *five
    replies: {scanner: [*none, *none, {pairs: [{a: c, b: z}]}]}
    expect: {broken: only ids}

  - name: records that fill two blocks exactly take one request
    input:
      task_brief: Find pairs.
      block_size: 2
      records: [{occurrence_id: a}, {occurrence_id: b}, {occurrence_id: c}, {occurrence_id: d}]
    replies: {scanner: [*none]}
    expect:
      checks: ['calls.scanner.length === 1 && same(calls.scanner[0].records, input.records)']
