"""Renderers for terminals, CI systems and browsers."""
