"""Who says it, and about which event: labelled posts, their context and their graphs."""
