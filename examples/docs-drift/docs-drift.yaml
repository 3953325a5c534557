name: docs-drift
kind: program
description: Checks that some code (`corpus_a`) and its documentation (`corpus_b`) still agree.
compose: coherence-probe
with:
  reader: interface-reader
  sync_analyst: drift-analyst
  label_a: the source code
  label_b: the documentation
