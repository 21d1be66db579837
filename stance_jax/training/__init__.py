"""The training step and the one loop."""
