"""Tiny random models, written as transformers would save them."""

import csv
import functools
import json
import string

import numpy as np
import safetensors.numpy
import tokenizers
import torch
import transformers

from stance_jax.data.readers import sample

NLI_LABELS = ("CONTRADICTION", "NEUTRAL", "ENTAILMENT")
# Few buckets and a narrow window, so that short texts meet shared buckets and the window's edge.
_OF_FAMILY = {
    "bert": {"type_vocab_size": 2},
    "roberta": {"type_vocab_size": 1, "max_position_embeddings": 130},
    "deberta-v2": {
        "relative_attention": True,
        "position_biased_input": False,
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 8,
        "max_relative_positions": 32,
        "pooler_hidden_size": 32,
    },
    "modernbert": {
        "local_attention": 8,
        "global_attn_every_n_layers": 2,
        "pad_token_id": 0,
        **dict.fromkeys(("bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id")),
    },
}


def sample_rows(name="posts"):
    with (sample.FOLDER / f"{name}.csv").open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def _words():
    rows = [row for name in ("posts", "debates", "news") for row in sample_rows(name)]
    texts = [f"{row['text']} {row['target']} {row['label']}" for row in rows]
    return [*texts, "I support this. The author is in favor of it."]


@functools.cache
def _tokenizer(family):
    if family == "modernbert":
        return transformers.TokenizersBackend(
            tokenizer_object=_tokenizer("bert").backend_tokenizer,
            pad_token="[PAD]",
            model_input_names=["input_ids", "attention_mask"],
        )
    if family == "deberta-v2":
        words = {f"▁{word.strip(string.punctuation)}" for text in _words() for word in text.split()}
        special = [(token, 0.0) for token in ("[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]")]
        pieces = [(piece, -5.0) for piece in sorted(words | {"▁", *string.printable[:94]})]
        return transformers.DebertaV2Tokenizer(vocab=special + pieces)
    if family == "bert":
        words = {w.strip(string.punctuation).lower() for t in _words() for w in t.split()} - {""}
        special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        pieces = special + sorted(words | set(string.punctuation + string.ascii_lowercase))
        return transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)})
    trained = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trained.train_from_iterator(_words(), 2500, 1, show_progress=False, special_tokens=special)
    merges = [tuple(pair) for pair in json.loads(trained.to_str())["model"]["merges"]]
    return transformers.RobertaTokenizer(vocab=trained.get_vocab(), merges=merges)


def save_model(folder, family="roberta", labels=(), **changes):
    """An encoder with a pre-training head or, given labels, a classifier."""
    tokenizer = _tokenizer(family)
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "intermediate_size": 48,
        "max_position_embeddings": 128,
        **_OF_FAMILY[family],
    }
    if labels:
        settings["id2label"] = dict(enumerate(labels))
    config = transformers.AutoConfig.for_model(family, **settings | changes)
    auto = (
        transformers.AutoModelForSequenceClassification
        if labels
        else transformers.AutoModelForMaskedLM
    )
    model = auto.from_config(config)
    # Every weight differs from its neighbours, so that a swapped or dropped one shows.
    generator = np.random.default_rng(0)
    for name, weight in model.named_parameters():
        is_scale = name.lower().endswith("norm.weight")
        weight.data = torch.tensor(
            generator.normal(is_scale, 0.15, weight.shape), dtype=torch.float32
        )
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def shift_bias(folder, output, by):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    tensors["classifier.out_proj.bias"][output] += by
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
