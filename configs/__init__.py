"""Named recipes and studies. The wheel ships them as stance_jax/configs."""
