"""The tasks that train on social context."""
