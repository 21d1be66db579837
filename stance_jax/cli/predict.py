"""Labels every row of a table. After a kill, the same command goes on from where it was."""

PURPOSES = {"backend": ""}
