# Scripted replies test the machinery, not a model. A scripted seat reports its pin unless `$model` says otherwise.
subject: assertion-pool-comparator
cases:
  - name: the four named seats are used
    input: &matter
      pool:
        - {occurrence_id: o1, claim_id: c1, document_id: claim, side: client, text: The fee is owed., span: [0, 16]}
        - {occurrence_id: o2, claim_id: c2, document_id: defence, side: opponent, text: The fee was waived., span: [0, 19]}
    replies:
      scanners: &scans [{$reply: &scan {pairs: [{a: o1, b: o2}]}, $repeat: 3}]
      judge: [&verdict {verdicts: [{pair_id: p1, label: competing_position, confidence: 0.8}]}]
    expect:
      checks:
        - same(calls.scanners.map(call => call.target), ["scanner-sonnet", "scanner-grok", "scanner-gemini"])
        - calls.judge[0].target === "judge-sol" && result.findings[0].voice === "competing_positions"

  - name: a dated snapshot of the pinned model is accepted
    input: *matter
    replies: {scanners: *scans, judge: [{$reply: *verdict, $model: openai/gpt-5.6-sol-20260709}]}
    expect: {status: ok}

  - name: a judge that is another model fails closed
    input: *matter
    replies: {scanners: *scans, judge: [{$reply: *verdict, $model: openai/gpt-5.6-sol-pro}]}
    expect: {status: broken, code: E305}

  - name: a scanner that is another scanner's model fails closed
    input: *matter
    replies: {scanners: [*scan, *scan, {$reply: *scan, $model: x-ai/grok-4.5}]}
    expect: {status: broken, code: E305}
