"""Whether the intervals of `shares` and `regress` hold the truth as often as they say."""
