"""Pretrained encoders: a file a family, and the names of their weights."""
