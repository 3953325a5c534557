"""The built-in library. This file only lets it be installed and found as `troth.composites`."""
