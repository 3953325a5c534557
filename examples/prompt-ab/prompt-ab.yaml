name: prompt-ab
kind: program
description: >-
  Tries two prompts for routing a support ticket, five times each, and says which gets the more repeatable answer.
compose: contrastive-probe
with:
  measurement:
    compose: stochastic-probe
    with: {probe: ticket-router, sample_size: 5}
  ranker:
    compose: fair-ranker
    with: {judge: experiment-reader, rounds: 2}
  dimension: repeatability (higher agreement and fewer distinct answers are better)
