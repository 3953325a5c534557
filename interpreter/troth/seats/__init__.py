"""What answers a request: models, commands, functions and stand-ins."""
