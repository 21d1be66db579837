"""A Python call for each command, with its flags as keywords.

Heavy imports wait inside the calls, so that a mistake in a table is reported before JAX starts.
"""
