"""What transformers calls each of our weights and settings. Import and export both read this."""

from stance_jax.models.encoders.bert import EncoderConfig

# model_type -> the prefix of the encoder's tensors, and the classifier's class.
FAMILIES = {
    "bert": ("bert.", "BertForSequenceClassification"),
    "roberta": ("roberta.", "RobertaForSequenceClassification"),
    "xlm-roberta": ("roberta.", "XLMRobertaForSequenceClassification"),
}

SETTINGS = {
    "family": "model_type",
    "vocabulary": "vocab_size",
    "width": "hidden_size",
    "layers": "num_hidden_layers",
    "heads": "num_attention_heads",
    "mlp_width": "intermediate_size",
    "activation": "hidden_act",
    "epsilon": "layer_norm_eps",
    "positions": "max_position_embeddings",
    "token_types": "type_vocab_size",
    "dropout": "hidden_dropout_prob",
    "attention_dropout": "attention_probs_dropout_prob",
}

_LAYER = {
    "attention.query": "attention.self.query",
    "attention.key": "attention.self.key",
    "attention.value": "attention.self.value",
    "attention.output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "output_norm": "output.LayerNorm",
}


def _weight_and_bias(ours: str, theirs: str) -> dict[str, str]:
    weight = "scale" if ours.endswith("norm") else "kernel"
    return {f"{ours}.{weight}": f"{theirs}.weight", f"{ours}.bias": f"{theirs}.bias"}


def is_transposed(ours: str) -> bool:
    """PyTorch stores a dense layer as [out, in]."""
    return ours.endswith(".kernel")


def encoder_names(config: EncoderConfig, prefix: str) -> dict[str, str]:
    names = {
        "encoder.words.embedding": "embeddings.word_embeddings.weight",
        "encoder.positions.embedding": "embeddings.position_embeddings.weight",
        "encoder.types.embedding": "embeddings.token_type_embeddings.weight",
        **_weight_and_bias("encoder.norm", "embeddings.LayerNorm"),
    }
    for i in range(config.layers):
        for ours, theirs in _LAYER.items():
            names |= _weight_and_bias(f"encoder.layers.{i}.{ours}", f"encoder.layer.{i}.{theirs}")
    return {ours: prefix + theirs for ours, theirs in names.items()}


def pooler_names(prefix: str) -> dict[str, str]:
    return _weight_and_bias("pooler", f"{prefix}pooler.dense")


def classifier_names(config: EncoderConfig, prefix: str) -> dict[str, str]:
    """Both families classify with dense, tanh and a projection, under different names."""
    if config.family == "bert":
        return pooler_names(prefix) | _weight_and_bias("labels", "classifier")
    return _weight_and_bias("pooler", "classifier.dense") | _weight_and_bias(
        "labels", "classifier.out_proj"
    )
