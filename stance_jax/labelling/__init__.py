"""The one job that labels a table, and the backends that it can run."""
