"""Open-target stance (Akash et al., 2024)."""
