"""Names to documents and seats, and input to a plan."""
