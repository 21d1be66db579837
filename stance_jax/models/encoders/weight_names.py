"""What transformers calls each of our weights. Import and export both read this.

Where several of ours have one name there, that tensor is theirs end to end, in this order.
"""

from collections.abc import Mapping
from typing import Any

from stance_jax.models.encoders.base import EncoderConfig
from stance_jax.models.encoders.families import FAMILIES

_BERT_LAYER = {
    "attention.query": "attention.self.query",
    "attention.key": "attention.self.key",
    "attention.value": "attention.self.value",
    "attention.output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "output_norm": "output.LayerNorm",
}

# Our module -> theirs. {} is a layer's number, and ~ the prefix of the encoder's tensors.
_BERT = {
    "encoder.words": "~embeddings.word_embeddings",
    "encoder.positions": "~embeddings.position_embeddings",
    "encoder.types": "~embeddings.token_type_embeddings",
    "encoder.norm": "~embeddings.LayerNorm",
    **{f"encoder.layers.{{}}.{a}": f"~encoder.layer.{{}}.{b}" for a, b in _BERT_LAYER.items()},
    "pooler": "~pooler.dense",
    "labels": "classifier",
}
_ROBERTA = _BERT | {"pooler": "classifier.dense", "labels": "classifier.out_proj"}
_DEBERTA = _BERT | {
    "encoder.positions": "~encoder.rel_embeddings",
    "encoder.places": "~embeddings.position_embeddings",
    "encoder.positions_norm": "~encoder.LayerNorm",
    "encoder.layers.{}.attention.query": "~encoder.layer.{}.attention.self.query_proj",
    "encoder.layers.{}.attention.key": "~encoder.layer.{}.attention.self.key_proj",
    "encoder.layers.{}.attention.value": "~encoder.layer.{}.attention.self.value_proj",
    "encoder.layers.{}.convolution": "~encoder.conv.conv",
    "encoder.layers.{}.convolution_norm": "~encoder.conv.LayerNorm",
    "pooler": "pooler.dense",
}
_MODERNBERT = {
    "encoder.words": "~embeddings.tok_embeddings",
    "encoder.norm": "~embeddings.norm",
    "encoder.layers.{}.attention_norm": "~layers.{}.attn_norm",
    "encoder.layers.{}.attention.query": "~layers.{}.attn.Wqkv",
    "encoder.layers.{}.attention.key": "~layers.{}.attn.Wqkv",
    "encoder.layers.{}.attention.value": "~layers.{}.attn.Wqkv",
    "encoder.layers.{}.attention.output": "~layers.{}.attn.Wo",
    "encoder.layers.{}.mlp_norm": "~layers.{}.mlp_norm",
    "encoder.layers.{}.up": "~layers.{}.mlp.Wi",
    "encoder.layers.{}.gate": "~layers.{}.mlp.Wi",
    "encoder.layers.{}.down": "~layers.{}.mlp.Wo",
    "encoder.final_norm": "~final_norm",
    "pooler": "head.dense",
    "pooler.norm": "head.norm",
    "labels": "classifier",
}
_MODULES = {
    "bert": _BERT,
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "deberta-v2": _DEBERTA,
    "modernbert": _MODERNBERT,
}
_KINDS = {"embedding": "weight", "kernel": "weight", "scale": "weight", "bias": "bias"}


def is_transposed(ours: str) -> bool:
    """PyTorch stores a dense layer as [out, in]."""
    return ours.endswith(".kernel")


def tensors(
    config: EncoderConfig, ours: Mapping[str, Any], with_prefix: bool
) -> dict[str, list[str]]:
    """The tensors that hold a plain classifier's weights `ours`, each with those in it."""
    prefix, found = FAMILIES[config.family].prefix * with_prefix, dict[str, list[str]]()
    for module, theirs in _MODULES[config.family].items():
        for depth in range(config.layers if "{}" in module else 1):
            for kind, their_kind in _KINDS.items():
                if (name := f"{module.format(depth)}.{kind}") in ours:
                    tensor = f"{theirs.format(depth).replace('~', prefix)}.{their_kind}"
                    found.setdefault(tensor, []).append(name)
    return found
