"""Clause evaluation for one run of one composite."""
