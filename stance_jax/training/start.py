"""Where a training run starts: a pretrained model, or one of our runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ml_collections import ConfigDict

from stance_jax import checkpoint
from stance_jax.data.tokens import Tokenizer
from stance_jax.inference.loading import open_model
from stance_jax.inference.network import Blueprint
from stance_jax.models import params, pretrained
from stance_jax.models.encoder import EncoderConfig
from stance_jax.records import Dataset
from stance_jax.training import loop
from stance_jax.training.step import State


@dataclass(frozen=True)
class Start:
    """An encoder, with its pooler if it has a trained one. Any number of runs may start from it."""

    encoder: EncoderConfig
    weights: params.Params
    tokenizer: Tokenizer

    @classmethod
    def load(cls, name: str) -> "Start":
        if name and checkpoint.locate(Path(name).expanduser()):
            run = open_model(name).network
            encoder, weights = params.global_branch(run.blueprint.architecture, run.weights)
            return cls(encoder, params.without_labels(weights), run.blueprint.tokenizer)
        source = pretrained.load(name)
        tokenizer = Tokenizer(source.folder, source.config.vocabulary, source.config.token_types)
        return cls(source.config, params.without_labels(source.params), tokenizer)

    def blueprint(self, config: ConfigDict, datasets: Sequence[Dataset]) -> Blueprint:
        label_sets = [dataset.label_set for dataset in datasets]
        return Blueprint.from_config(config.to_dict(), label_sets, self.encoder, self.tokenizer)

    def state(self, blueprint: Blueprint, seed: int) -> State:
        return loop.start_state(params.initialise(blueprint.architecture, seed, self.weights))
