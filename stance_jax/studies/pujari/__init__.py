"""Social context grounding (Pujari et al., 2024)."""
