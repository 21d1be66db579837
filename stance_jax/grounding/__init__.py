"""Social context grounding (Pujari et al., 2024): graphs, DCF, PAR and their predictor."""
