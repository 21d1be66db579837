"""The studies. Each runs one of a paper's experiments."""
