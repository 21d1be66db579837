"""What a table of labels says: scores, shares, regressions and the report. None needs JAX."""
