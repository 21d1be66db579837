"""The datasets, by source group: each one's description beside the code that reads its files."""
