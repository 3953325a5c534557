"""The record of a run: its events, their writer and their reader."""
