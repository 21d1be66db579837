"""Datasets, tables, tokens and batches."""
