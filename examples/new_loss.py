"""MoLE with a supervised contrastive term, which draws examples of one label together."""

import jax
import jax.numpy as jnp

import stance_jax


class Contrastive(stance_jax.StanceTask):
    keys = {"contrastive_weight": 0.1, "temperature": 0.1}

    def terms(self, outputs, batch):
        terms, settings = super().terms(outputs, batch), self.config.task
        unit = outputs.pooled / jnp.linalg.norm(outputs.pooled, axis=1, keepdims=True)
        others = batch.is_real & ~jnp.eye(len(unit), dtype=bool)  # Padding is no example.
        nearness = jax.nn.log_softmax(jnp.where(others, unit @ unit.T / settings.temperature, -1e9))
        label = batch.features["label"]
        alike = others & (label[:, None] == label)
        term = -jnp.sum(nearness, axis=1, where=alike) / jnp.maximum(alike.sum(1), 1)
        loss = terms["loss"] + settings.contrastive_weight * term
        return terms | {"loss": loss, "contrastive": term}


if __name__ == "__main__":
    config = stance_jax.get_config("quickstart", task=Contrastive)
    config.task.contrastive_weight = 0.2
    stance_jax.train(config, "runs/new_loss", task=Contrastive)
    print(stance_jax.evaluate("runs/new_loss", task=Contrastive)["mean_macro_f1"])
