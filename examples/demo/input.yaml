# Which prompt gets the more repeatable answer: a vague one, or a tight one?
measurement: stochastic-probe
dimension: determinism (higher agreement is better)
label_a: the vague prompt
label_b: the tight prompt
candidate_a:
  task_brief: Name something yellow, in a few words.
candidate_b:
  task_brief: "What colour is a ripe banana? Answer with one word: red, yellow or blue."
