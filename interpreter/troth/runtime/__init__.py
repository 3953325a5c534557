"""Running one plan: frames, the calls that they make, and where the replies come from."""
