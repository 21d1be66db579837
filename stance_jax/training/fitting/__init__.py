"""`fit`: from a table with some labelled rows to a run."""
