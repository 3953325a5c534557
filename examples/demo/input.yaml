# Which prompt gets the more repeatable answer: a vague one, or a tight one?
measurement: stochastic-probe
dimension: determinism (higher agreement is better)
label_a: the vague prompt
label_b: the tight prompt
candidate_a:
  task_brief: Suggest a name for a pet goldfish. Reply with the name only.
candidate_b:
  task_brief: What is the capital of France? Answer with one word.
