# The offline lane. These seats answer from the rows' labels, so it tests the machinery, not a model.
# The live lane's seats are in examples/comparator/troth.yaml.
seats:
  labelled-scanner: {function: "stand_ins:scan"}
  labelled-judge: {function: "stand_ins:judge"}
