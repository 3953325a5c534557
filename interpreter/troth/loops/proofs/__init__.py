"""Proving flow rules from a loop's text, by abstract interpretation. docs/proofs.md explains the method."""
