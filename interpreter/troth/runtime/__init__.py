"""The scheduler: nested runs, budgets, cancellation and replay."""
