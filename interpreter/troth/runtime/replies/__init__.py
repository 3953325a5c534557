"""Where replies come from: real seats, a journal, or a script."""
