"""Many runs, gathered into the tables and figures of a paper."""
