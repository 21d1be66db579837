"""What a model learns: its features, its outputs and its loss."""
