"""What answers a request: models, commands, and functions."""
