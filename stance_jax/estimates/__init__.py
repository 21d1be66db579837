"""Scores, shares and agreement from tables of labels. Nothing here needs JAX."""
