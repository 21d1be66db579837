"""A small MLP on the mean of a text's tokens, in place of MoLE's experts."""

from flax import nnx

import stance_jax


class MeanHead(nnx.Module):
    def __init__(self, architecture, rngs):
        hidden = dict(architecture.settings)["hidden"]
        self.encoder = architecture.build_encoder(rngs)  # It gets the pretrained weights.
        self.inner = nnx.Linear(architecture.encoder.width, hidden, rngs=rngs)
        self.dropout = nnx.Dropout(0.1)
        self.outer = nnx.Linear(hidden, architecture.labels, rngs=rngs)

    def __call__(self, packed, key=None):  # There is a key only in training.
        pooled = self.encoder.mean(packed, key)
        inner = self.dropout(nnx.gelu(self.inner(pooled)), deterministic=key is None, rngs=key)
        return stance_jax.Outputs(logits=self.outer(inner)[None], pooled=pooled)


class MeanHeadTask(stance_jax.StanceTask):
    keys = {"hidden": 128}
    module = MeanHead


if __name__ == "__main__":
    config = stance_jax.get_config("quickstart", task=MeanHeadTask)
    config.model.experts = False
    stance_jax.train(config, "runs/new_head", task=MeanHeadTask)
    model = stance_jax.load("runs/new_head", task=MeanHeadTask)
    print(model.predict(["The new trams are wonderful."], "trams", dataset="sample_posts"))
