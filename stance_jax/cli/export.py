"""Writes a model to pass on, with none of your posts: for transformers, or as an adapter."""

PURPOSES = {
    "model": "A run's folder.",
    "output": "A new folder.",
    "adapter": "Write only the trained weights, which name their base.",
}
