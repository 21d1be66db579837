"""Each family's config.json, read and written. What we do not implement is refused by name."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from stance_jax.models.encoders.base import ACTIVATIONS, EncoderConfig
from stance_jax.models.encoders.bert import BertConfig
from stance_jax.models.encoders.deberta import DebertaConfig
from stance_jax.models.encoders.modernbert import ModernBertConfig
from stance_jax.runtime.errors import StanceError, unknown

Settings = dict[str, Any]
_REQUIRED = object()
_LOCAL, _GLOBAL = "sliding_attention", "full_attention"

# Our field -> its name there, and what transformers assumes where a config is silent.
_SIZES = {
    "family": ("model_type", _REQUIRED),
    "vocabulary": ("vocab_size", _REQUIRED),
    "width": ("hidden_size", _REQUIRED),
    "layers": ("num_hidden_layers", _REQUIRED),
    "heads": ("num_attention_heads", _REQUIRED),
    "mlp_width": ("intermediate_size", _REQUIRED),
    "positions": ("max_position_embeddings", _REQUIRED),
}
_BERT = _SIZES | {
    "activation": ("hidden_act", "gelu"),
    "epsilon": ("layer_norm_eps", 1e-12),
    "token_types": ("type_vocab_size", 2),
    "dropout": ("hidden_dropout_prob", 0.1),
    "attention_dropout": ("attention_probs_dropout_prob", 0.1),
}
_DEBERTA = _BERT | {
    "epsilon": ("layer_norm_eps", 1e-7),
    "token_types": ("type_vocab_size", 0),
    "buckets": ("position_buckets", -1),
    "farthest": ("max_relative_positions", -1),
    "pooler_activation": ("pooler_hidden_act", "gelu"),
    "convolution": ("conv_kernel_size", 0),
    "convolution_activation": ("conv_act", "tanh"),
}
_MODERNBERT = _SIZES | {
    "activation": ("hidden_activation", "gelu"),
    "epsilon": ("norm_eps", 1e-5),
    "dropout": ("classifier_dropout", 0.0),
    "attention_dropout": ("attention_dropout", 0.0),
    "embedding_dropout": ("embedding_dropout", 0.0),
    "mlp_dropout": ("mlp_dropout", 0.0),
    "pooling": ("classifier_pooling", "cls"),
    "pooler_activation": ("classifier_activation", "gelu"),
}
_WHAT_IT_IS_NOT = {
    "is_decoder": "an encoder",
    "is_causal": "an encoder",
    "position_embedding_type": "an encoder with absolute positions",
}


class _Unsupported(Exception):
    """Its arguments are a setting's name and value."""


def _require(settings: Mapping[str, Any], name: str, default: Any, *supported: Any) -> None:
    if (value := settings.get(name, default)) not in supported:
        raise _Unsupported(name, value)


def _read_bert(settings: Settings, fields: Settings) -> EncoderConfig:
    _require(settings, "position_embedding_type", None, None, "absolute")
    first = 0 if fields["family"] == "bert" else settings.get("pad_token_id", 1) + 1
    return BertConfig(**fields, first_position=first)


def _write_bert(config: EncoderConfig) -> Settings:
    return {"pad_token_id": max(config.first_position - 1, 0)}


# What all the published v2 and v3 models have: the only relative positions that we implement.
_RELATIVE = {
    "relative_attention": True,
    "position_biased_input": False,
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "pos_att_type": ["c2p", "p2c"],
}


def _write_deberta(config: Any) -> Settings:
    return (_RELATIVE if config.buckets else {}) | {"pooler_hidden_size": config.width}


def _read_deberta(settings: Settings, fields: Settings) -> EncoderConfig:
    if fields["farthest"] < 1:
        fields["farthest"] = fields["positions"]
    terms = settings.get("pos_att_type") or []
    terms = terms.lower().replace(" ", "").split("|") if isinstance(terms, str) else terms
    settings = {"position_biased_input": True} | settings | {"pos_att_type": sorted(terms)}
    if settings["position_biased_input"] and not terms:
        fields["buckets"] = 0
    else:
        for name, wanted in _RELATIVE.items():
            _require(settings, name, None, wanted)
        _require(settings, "position_buckets", -1, *range(4, 2 * fields["farthest"] - 2))
    config = DebertaConfig(**fields, first_position=0)
    for name, value in {
        "type_vocab_size": 0,
        "conv_groups": 1,
        "pooler_hidden_size": config.width,
        "embedding_size": config.width,
        "attention_head_size": config.width // config.heads,
    }.items():
        _require(settings, name, value, value)
    _require(settings, "conv_kernel_size", 0, 0, *range(1, config.positions, 2))
    return config


def _read_modernbert(settings: Settings, fields: Settings) -> EncoderConfig:
    for name in "norm_bias", "attention_bias", "mlp_bias", "classifier_bias":
        _require(settings, name, False, False)
    _require(settings, "classifier_pooling", "cls", "cls", "mean")
    _require(settings, "rope_scaling", None, None)
    _require(settings, "head_dim", None, None, fields["width"] // fields["heads"])
    every = settings.get("global_attn_every_n_layers", 3)
    kinds = settings.get("layer_types") or [
        _LOCAL if depth % every else _GLOBAL for depth in range(fields["layers"])
    ]
    if len(kinds) != fields["layers"] or not {*kinds} <= {_LOCAL, _GLOBAL}:
        raise _Unsupported("layer_types", kinds)
    ropes = settings.get("rope_parameters") or {}
    if not ropes.keys() <= {_LOCAL, _GLOBAL}:
        raise _Unsupported("rope_parameters", ropes)
    for ours, kind, usual in ("local", _LOCAL, 10_000), ("global", _GLOBAL, 160_000):
        rope = ropes.get(kind) or {}
        if rope.get("rope_type", rope.get("type", "default")) != "default":
            raise _Unsupported("rope_parameters", ropes)
        theta = rope.get("rope_theta", settings.get(f"{ours}_rope_theta", usual))
        if theta is None:
            raise _Unsupported(f"{ours}_rope_theta", theta)
        fields[f"{ours}_theta"] = float(theta)
    return ModernBertConfig(
        **fields,
        first_position=0,
        token_types=0,
        local_layers=tuple(depth for depth, kind in enumerate(kinds) if kind == _LOCAL),
        window=settings.get("local_attention", 128) // 2,
    )


def _write_modernbert(config: Any) -> Settings:
    thetas = {_LOCAL: config.local_theta, _GLOBAL: config.global_theta}
    return {
        "layer_types": [
            _LOCAL if depth in config.local_layers else _GLOBAL for depth in range(config.layers)
        ],
        "local_attention": 2 * config.window,
        "rope_parameters": {
            kind: {"rope_type": "default", "rope_theta": theta} for kind, theta in thetas.items()
        },
        # transformers' defaults for these need not lie inside the vocabulary.
        **dict.fromkeys(("bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id")),
    }


class Family(NamedTuple):
    config: type[EncoderConfig]
    prefix: str  # Of the encoder's tensors, in a model that has a head.
    class_name: str  # How transformers' classes for it begin.
    fields: Mapping[str, tuple[str, Any]]
    read: Callable[[Settings, Settings], EncoderConfig]  # Adds what the table of fields cannot.
    write: Callable[[Any], Settings]


FAMILIES = {
    "bert": Family(BertConfig, "bert.", "Bert", _BERT, _read_bert, _write_bert),
    "roberta": Family(BertConfig, "roberta.", "Roberta", _BERT, _read_bert, _write_bert),
    "xlm-roberta": Family(BertConfig, "roberta.", "XLMRoberta", _BERT, _read_bert, _write_bert),
    "deberta-v2": Family(
        DebertaConfig, "deberta.", "DebertaV2", _DEBERTA, _read_deberta, _write_deberta
    ),
    "modernbert": Family(
        ModernBertConfig, "model.", "ModernBert", _MODERNBERT, _read_modernbert, _write_modernbert
    ),
}


def from_transformers(settings: Settings, source: object) -> EncoderConfig:
    if (name := str(settings.get("model_type"))) not in FAMILIES:
        raise unknown(f"model type in {source}:", name, FAMILIES)
    table = FAMILIES[name].fields
    fields = {ours: settings.get(theirs, default) for ours, (theirs, default) in table.items()}
    if absent := [table[ours][0] for ours, value in fields.items() if value is _REQUIRED]:
        raise StanceError(f"{source} lacks {', '.join(absent)}. Use the model's own config.json.")
    for ours, value in fields.items():
        if ours.endswith("activation") and value not in ACTIVATIONS:
            raise unknown(f"activation in {source}: {table[ours][0]} =", str(value), ACTIVATIONS)
    try:
        for causal in "is_decoder", "is_causal":
            _require(settings, causal, False, False, None)
        return FAMILIES[name].read(settings, fields)
    except _Unsupported as error:
        setting, value = error.args
        kind = _WHAT_IT_IS_NOT.get(setting, f"a {name} as we implement it")
        raise StanceError(
            f"In {source}, {setting} is {json.dumps(value)}, so it is not {kind}. "
            "Choose another model."
        ) from None


def to_transformers(config: EncoderConfig, pad_id: int) -> Settings:
    family = FAMILIES[config.family]
    named = {theirs: getattr(config, ours) for ours, (theirs, _) in family.fields.items()}
    return named | {"pad_token_id": pad_id} | family.write(config)


def from_manifest(stored: Mapping[str, Any]) -> EncoderConfig:
    if stored["family"] not in FAMILIES:
        raise StanceError(f"This run's encoder is a {stored['family']}. Upgrade stance_jax.")
    fields: Settings = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    return FAMILIES[stored["family"]].config(**fields)
