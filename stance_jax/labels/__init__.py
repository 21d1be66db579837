"""What labels mean, and how a model's outputs are read as them."""
