# troth eval evals/pairs/pairs.eval.yaml --rows PAIRS --model SEAT
# Each row of PAIRS has `clause`, `statement`, and a `label` of entailment or contradiction.
subject: label-pair
description: How often a seat gives a pair its expected label.
labels: {expected: label, predicted: result}
