"""Static rules, one family a file."""
