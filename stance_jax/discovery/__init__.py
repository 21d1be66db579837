"""Open-target stance: finding what a text is about, and then its stance on that."""
