"""What owns every run. The command, the Python functions, batches and tests all start theirs here."""
