# Run from examples/comparator, whose troth.yaml has the seats. The thresholds are targets, not measurements.
subject: assertion-pool-comparator
description: >-
  The golden set (model-labelled) on the pinned models. Scanners need not flag a pair that does not conflict,
  so not_flagged is a right answer for the consistent and unrelated rows.
rows: golden.jsonl
repeats: 3
metrics:
  right_finding: >-
    same(result.findings.map(one => ({ a: one.a.occurrence_id, b: one.b.occurrence_id, label: one.label, voice: one.voice })),
    row.expected.filter(pair => !["consistent", "unrelated"].includes(pair.label)))
  no_false_contradiction: >-
    result.findings.every(one => one.label !== "contradiction" ||
    row.expected.some(pair => pair.label === one.label && pair.a === one.a.occurrence_id && pair.b === one.b.occurrence_id))
thresholds: {right_finding: 0.85, no_false_contradiction: 0.95}
labels:
  expected: label
  predicted: >-
    result.verdicts.find(({ a, b }) => a === row.expected[0].a && b === row.expected[0].b)?.label ?? "not_flagged"
