"""Test files, mutation and dry runs."""
