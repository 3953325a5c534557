# Run from this folder: troth eval offline.eval.yaml
subject: pool-comparator
description: >-
  The golden set (model-labelled), with functions that answer from its labels in place of the models.
  This tests the machinery, not a model.
rows: golden.jsonl
set:
  scanners: [labelled-scanner, labelled-scanner, labelled-scanner]
  judge: labelled-judge
metrics:
  label_and_voice: same(result.verdicts.map(({ a, b, label, voice }) => ({ a, b, label, voice })), row.expected)
  only_conflicts_are_findings: >-
    result.findings.length === (["consistent", "unrelated"].includes(row.label) ? 0 : 1)
  judge_sees_one_pair: calls.judge.length === 1 && calls.judge[0].records.length === 1
thresholds: {label_and_voice: 1, only_conflicts_are_findings: 1, judge_sees_one_pair: 1}
labels:
  expected: label
  predicted: result.verdicts[0]?.label ?? "not_flagged"
