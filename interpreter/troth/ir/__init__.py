"""Frozen, located values that every other layer shares."""
