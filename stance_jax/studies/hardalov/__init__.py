"""Cross-domain stance (Hardalov et al., 2021)."""
