"""Recipes: their defaults, where named ones live, and what values they may hold."""

import math
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from stance_jax import files
from stance_jax.errors import StanceError, first_line, unknown

STANCE_TASKS = ("stance", "setfit")
GROUNDING_TASKS = ("target_entity", "sentiment", "vague_text")
CONTEXT_FAMILIES = ("none", "bio", "wikipedia", "par", "dcf_frozen", "dcf", "cross_encoder")
CHOICES = {
    "context.family": CONTEXT_FAMILIES,
    "task.name": (*STANCE_TASKS, *GROUNDING_TASKS, "dcf_links", "par"),
    "task.pair_input": ("joined", "apart"),
    "model.head": ("label_embeddings", "per_dataset"),
    "model.dtype": ("auto", "float32", "bfloat16"),
    "train.batch_by": ("domain", "dataset", "mixed", "square_root"),
}
RANGES = {
    "seed": (0, 2**31 - 1),
    "task.mixture_weight": (0, 1),
    "task.adversary_weight": (0, math.inf),
    "data.max_length": (8, math.inf),
    "task.rounds": (1, math.inf),
    "data.shots": (0, math.inf),
    "data.shots_seed": (0, 2**31 - 1),
    "data.eval_limit": (0, math.inf),
    "train.batch_size": (1, math.inf),
    "train.learning_rate": (0, math.inf),
    "train.warmup": (0, 1),
    "train.weight_decay": (0, math.inf),
    "train.clip_norm": (1e-9, math.inf),
    "train.epochs": (1, math.inf),
    "train.steps": (0, math.inf),
    "train.log_every": (1, math.inf),
    "train.eval_every": (0, math.inf),
    "train.checkpoint_every": (0, math.inf),
    "train.accumulate": (1, math.inf),
    "train.tensor_parallel": (1, math.inf),
    "context.posts": (0, math.inf),
    "context.page_sentences": (1, math.inf),
    "context.pretraining_posts": (0, math.inf),
}
# Keys that the first release lacked, at the values that give its behaviour.
_LATER_KEYS: dict[str, dict[str, Any]] = {
    "model": {"fallback_encoder": ""},
    "task": {"group_vectors": False, "label_prior": False},
    "train": {"accumulate": 1, "remat": False, "fsdp": False, "tensor_parallel": 1},
}
LLM_KEYS: dict[str, Any] = {
    "llm_url": "",
    "llm_models": "",
    "llm_concurrency": 8,
    "llm_max_tokens": 256,
    "llm_key_variable": "OPENAI_API_KEY",
}
# These change where and how often things are read or written, never the weights.
OPERATIONAL = {
    "data.dir",
    "data.manual_dir",
    "data.tf_data",
    "train.log_every",
    "train.checkpoint_every",
    "train.remat",
    "train.fsdp",
    "train.tensor_parallel",
    "context.dir",  # What it holds has a fingerprint.
    # These choose among a study's parts, each of which is stored on its own.
    "study.seeds",
    "study.systems",
    "study.held_out",
    "study.mappings",
    "study.label_vectors",
    "study.held_out_results",
    "study.tsne_rows",
    "study.definitions",
    "study.encodings",
    "study.knowledge",
    "study.pairs",
    "study.nli_encoder",
    "study.bi_encoder",
    "study.bi_nli_encoder",
    *(f"study.{key}" for key in LLM_KEYS),
    "study.prompts",
    "study.max_words",
    "study.outputs",
    "study.judge",
    "study.ratings",
    "study.phrase_encoder",
    "study.similarity_encoder",
    "study.tasks",
    "study.split",
    "study.compare",
    "study.vague_text",
}


def defaults() -> ConfigDict:
    """Every key of a recipe, at MoLE's published values. docs/training.md explains each."""
    first_keys = {
        "seed": 0,
        "model": {
            "encoder": "FacebookAI/roberta-base",
            "experts": True,
            "head": "label_embeddings",
            "attention_dropout": True,
            "dtype": "auto",
        },
        "task": {
            "name": "stance",
            "mixture_weight": 0.5,  # lambda, Hardalov et al., eq. 7
            "adversary_weight": 0.01,  # gamma, eq. 7
            "grouped_labels": False,
            "target_template": "{target}",
            "pair_input": "joined",
            "rounds": 10,
        },
        "data": {
            "datasets": "all",
            "dir": "",
            "manual_dir": "",
            "max_length": 100,
            "shots": 0,
            "shots_seed": 42,
            "eval_limit": 0,
            "tf_data": True,
        },
        "train": {
            "batch_size": 64,
            "batch_by": "domain",
            "learning_rate": 1e-5,
            "warmup": 0.06,
            "weight_decay": 1e-8,
            "clip_norm": 1.0,
            "epochs": 5,
            "steps": 0,
            "log_every": 50,
            "eval_every": 0,
            "checkpoint_every": 0,
        },
    }
    return ConfigDict(completed(first_keys))


def completed(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config of any release, with the keys that were added since."""
    later = {name: keys | config[name] for name, keys in _LATER_KEYS.items() if name in config}
    return {**config, **later}


def plain_classifier() -> ConfigDict:
    """The defaults without MoLE's experts and adversary: one projection for each dataset."""
    config = defaults()
    config.model.experts = False
    config.model.head = "per_dataset"
    config.task.adversary_weight = 0.0
    config.train.batch_by = "dataset"
    return config


def few_shot() -> ConfigDict:
    """A plain classifier with the settings of Reuver et al. (2024), section 4.2."""
    config = plain_classifier()
    config.model.encoder = "FacebookAI/roberta-large"
    config.data.shots = 100
    config.data.max_length = 128
    config.data.tf_data = False  # A hundred rows are not worth TensorFlow's start-up.
    config.train.batch_size = 2
    config.train.learning_rate = 1.6e-5
    config.train.warmup = 0.1
    config.train.epochs = 20
    return config


def grounding(task: str) -> ConfigDict:
    """A head on frozen text vectors, with the `context` keys that docs/grounding.md explains."""
    config = plain_classifier()
    config.task.name = task
    config.data.datasets = "target_sentiment"
    config.data.max_length = 128
    config.data.tf_data = False
    config.train.batch_size = 16
    config.train.learning_rate = 1e-4
    config.train.weight_decay = 0.0
    config.train.epochs = 10
    config.context = ConfigDict(
        {
            "family": "wikipedia",
            "dir": "",
            "posts": 8,
            "page_sentences": 10,
            "dcf": "",
            "par": "",
            "pretraining_posts": 0,
        }
    )
    return config


def as_study(config: ConfigDict, name: str, **settings: Any) -> ConfigDict:
    """A study: a recipe's keys, which apply to each of its runs, and its own under `study`."""
    config.study = ConfigDict({"name": name, "seeds": "", **settings})
    return config


def changed_from(before: ConfigDict, config: ConfigDict) -> dict[str, Any]:
    """The recipe keys, dotted, whose value in `config` is not the one in `before`."""
    old, new = (dict(flatten(one.to_dict())) for one in (before, config))
    shared = (key for key in old if key in new and not key.startswith("study."))
    return {key: new[key] for key in shared if new[key] != old[key]}


def _named_configs() -> dict[str, Path]:
    # By path: importing `stance_jax.configs` fails when the working folder is a checkout.
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def names() -> list[str]:
    return list(_named_configs())


def find(name: str | Path) -> Path:
    """The file of a named config, or the given file."""
    named = _named_configs()
    if str(name) in named:
        return named[str(name)]
    path = files.on_disk(name)
    if path.suffix != ".py":
        raise unknown("config", str(name), named)
    if not path.is_file():
        raise StanceError(f"There is no config file {path}. Named configs: {', '.join(named)}.")
    return path


def get_config(name: str | Path) -> ConfigDict:
    """A fresh copy of a named config, or of the one that a Python file's `get_config` returns."""
    path = find(name)
    try:
        return runpy.run_path(str(path))["get_config"]().lock()
    except Exception as error:
        raise StanceError(
            f"{path} must define get_config(), returning a ConfigDict. "
            f"It raised {type(error).__name__}: {first_line(error)}."
        ) from error


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def checked(config: ConfigDict) -> ConfigDict:
    """A copy with every key. Refuses unknown keys and bad values; a study checks its own."""
    config = ConfigDict(completed(config.to_dict()))
    values = {k: v for k, v in flatten(config.to_dict()) if not k.startswith("study.")}
    has_context = values.get("task.name") in (*GROUNDING_TASKS, "dcf_links")
    known = dict(flatten((grounding("") if has_context else defaults()).to_dict()))
    for key in values.keys() - known.keys():
        raise unknown("config key", key, known)
    for key in known.keys() - values.keys():
        recipe = "grounding_target" if has_context else "mole"
        raise StanceError(f"The config lacks {key}. Start from stance_jax.get_config('{recipe}').")
    for key, choices in CHOICES.items():
        if key in values and values[key] not in choices:
            raise unknown(key, str(values[key]), choices)
    for key, (low, high) in RANGES.items():
        if key in values and not (math.isfinite(values[key]) and low <= values[key] <= high):
            allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise StanceError(f"{key} is {values[key]}, but must be a finite number {allowed}.")
    return config


def deciding(config: Mapping[str, Any]) -> dict[str, Any]:
    """The dotted keys that decide a result."""
    return {key: value for key, value in flatten(config) if key not in OPERATIONAL}


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    before = deciding(completed(stored))
    return [
        f"{key} was {before.get(key)!r} and is now {value!r}"
        for key, value in deciding(wanted).items()
        if before.get(key) != value
    ]
