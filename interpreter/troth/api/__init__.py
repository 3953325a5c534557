"""The Python names that `troth` exports."""
