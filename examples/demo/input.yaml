# One task, telling how a customer feels, asked in two ways. Which prompt gets the more repeatable answer?
# The model only answers. Code counts the answers and gives the verdict.
measurement: {compose: stochastic-probe, with: {sample_size: 20, analyst: count-analyst}}
ranker: count-ranker
dimension: determinism
label_a: the vague prompt
label_b: the tight prompt
candidate_a:
  task_brief: "Describe the mood of this review in one word: 'The soup was cold and the waiter was rude.'"
candidate_b:
  task_brief: "Is this review positive or negative? 'The soup was cold and the waiter was rude.' Answer with one word."
