"""Few-shot same-side stance (Reuver et al., 2024)."""
