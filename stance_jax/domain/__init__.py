"""The records that pass between layers, and the statistics of labels."""
