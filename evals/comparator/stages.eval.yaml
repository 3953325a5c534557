# python evals/comparator/pools.py PAIRS.jsonl > pools.jsonl
# troth eval evals/comparator/stages.eval.yaml --rows pools.jsonl --set scanners=A,B,C --set judge=D
subject: pool-comparator
description: >-
  Recall and precision of contradictions at each stage. A stage's recall is of the true pairs that reached it;
  `recall` is of all true pairs.
definitions: |
  const isTrue = ({ a, b }) => row.expected.some(ends => same(ends, [a, b]));
  const flaggedPairs = () => calls.admit[0].input.pairs;
  const contradictions = () => result.verdicts.filter(one => one.label === "contradiction");
  const recall = (kept, given) => [kept.filter(isTrue).length, given ? given.filter(isTrue).length : row.expected.length];
  const precision = kept => [kept.filter(isTrue).length, kept.length];
metrics:
  scanners_recall: recall(flaggedPairs())
  scanners_precision: precision(flaggedPairs())
  admission_recall: recall(result.verdicts, flaggedPairs())
  admission_precision: precision(result.verdicts)
  judge_recall: recall(contradictions(), result.verdicts)
  judge_precision: precision(contradictions())
  recall: recall(contradictions())
