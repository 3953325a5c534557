"""The language server. It reads and checks documents, and runs nothing."""
