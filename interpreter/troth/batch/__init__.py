"""Many runs: rows, executors, evals and their statistics."""
