"""All that knows JavaScript's syntax. Other layers get plain values, and never a syntax tree."""
