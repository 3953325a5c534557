# Scripted replies test the machinery, not a model.
subject: pool-comparator-in-blocks
cases:
  - name: a pair from the first block and the last is found
    input:
      scanners: [default]
      block_size: 1
      max_requests: 3
      pool: &pool
        - {occurrence_id: o1, claim_id: c1, document_id: notice, side: opponent, text: It was signed., span: [0, 14]}
        - {occurrence_id: o2, claim_id: c2, document_id: letter, side: client, text: Work began., span: [0, 11]}
        - {occurrence_id: o3, claim_id: c3, document_id: defence, side: opponent, text: It was never signed., span: [0, 20]}
    replies:
      pool-comparator/scanners/scanner: [&none {pairs: []}, {pairs: [{a: o1, b: o3}]}, *none]
      pool-comparator/judge: [{verdicts: [{pair_id: p1, label: contradiction, confidence: 0.9}]}]
    expect:
      checks: [result.complete && result.findings.length === 1]

  - name: one request too many is refused, with nothing sent
    input: {pool: *pool, block_size: 1, max_requests: 8}
    expect: {status: invalid, code: E202}

  - name: a pool of one block still needs agreement
    input: {pool: *pool, block_size: 3, max_requests: 2}
    expect: {status: invalid, code: E202}

  - name: a pool of one block is one request for each scanner
    input: {pool: *pool, block_size: 3, max_requests: 3}
    replies:
      pool-comparator/scanners/scanner: [{$reply: *none, $repeat: 3}]
    expect:
      checks: [result.census.candidates === 0]
