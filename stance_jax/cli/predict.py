"""Labels every row of a table. After a kill, the same command goes on from where it was."""

PURPOSES = {
    "backend": "",
    "output": "The table to write. Its extension sets the format. On Dask, a folder.",
}
