"""Rules for clauses that have only English: a model proposes, code decides, and a person accepts."""
