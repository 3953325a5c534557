"""The built-ins that the prover knows. Each is a function that gives its result, and makes its writes and throws."""
