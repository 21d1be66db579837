"""Asking a chat model, and reading its replies."""
