"""Predicting with models that read a post together with its social context."""
