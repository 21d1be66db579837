"""Asking a language model: the client, the prompts, and reading the replies."""
