"""The worker process: loops, checks, templates and schema validation, under limits."""
