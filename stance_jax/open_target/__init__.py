"""Finding a text's target, with or without an LLM."""
