"""Where a run that tunes an encoder starts: a pretrained model, or one of our runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from stance_jax.data.tokens import Tokenizer
from stance_jax.domain.records import NEGATIVE, NEUTRAL, POSITIVE
from stance_jax.labels import nli
from stance_jax.labels.space import LabelSpace
from stance_jax.models import hub, params, pretrained
from stance_jax.models.encoders.base import EncoderConfig
from stance_jax.models.mole import Mole
from stance_jax.runtime import runs
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.tasks import partial, registry
from stance_jax.tasks.base import Task


@dataclass(frozen=True)
class Start:
    """An encoder, with its pooler if it has a trained one. Any number of runs may start from it."""

    name: str
    encoder: EncoderConfig
    weights: params.Params
    tokenizer: Tokenizer
    group_outputs: Mapping[str, int]  # The outputs of its head that stand for whole label groups.
    base_model: str = ""  # The pretrained model that it comes from: NAME@REVISION, or a folder.
    experts: Mapping[str, params.Params] = field(default_factory=dict)  # Of a MoLE run, by name.

    @classmethod
    def load(cls, name: str, task: type[Task] | None = None) -> "Start":
        if run := runs.locate(name, or_exported=False):
            return cls._of_run(run, task)
        model = pretrained.describe(name)
        tokenizer, (weights, labels) = model.tokenizer(), pretrained.load(model)
        outputs, pinned = nli.label_set(labels), model.source.pinned
        groups = {group: i for i, group in enumerate(outputs.groups if outputs else ())}
        return cls(name, model.config, weights, tokenizer, groups, pinned)

    @classmethod
    def _of_run(cls, run: runs.Run, given: type[Task] | None) -> "Start":
        kind = registry.of_run(run, given)
        if not hasattr(kind, "start_log_probs"):
            raise StanceError(f"{run.name} is a run of {run.task_name}, which tunes no encoder.")
        task: Any = kind.from_manifest(partial.manifest_of(run))
        architecture, labels = task.architecture, task.labels
        stored = partial.weights_of(run, architecture)
        encoder, weights = params.global_branch(architecture, stored)
        groups = {
            output.group: i
            for i, output in enumerate(labels.outputs)
            if (labels.is_nli or not output.dataset) and "labels.kernel" in weights
        }
        has_experts = architecture.domains and architecture.module is Mole
        experts = {
            name: {
                n.split(".", 2)[2]: w for n, w in stored.items() if n.startswith(f"experts.{i}.")
            }
            for i, name in enumerate([*labels.domains, ""] if has_experts else [])
        }
        return cls(run.name, encoder, weights, task.tokenizer, groups, task.base_model, experts)

    @classmethod
    def of_recipe(cls, config: ConfigDict, task: type[Task] | None = None) -> "Start":
        try:
            return cls.load(config.model.encoder, task)
        except hub.Unavailable as error:
            if not (fallback := config.model.fallback_encoder):
                raise
            log.warning(f"{error} Starting from {fallback} instead.")
            return cls.load(fallback, task)

    def for_experts(self, has_experts: bool) -> "Start":
        """A MoLE run's global expert is one more layer, unless it can stay an expert."""
        if self.experts and not has_experts:
            log.info(f"The global expert of {self.name} becomes layer {self.encoder.layers}.")
        if not (self.experts and has_experts):
            return self
        return replace(self, encoder=replace(self.encoder, layers=self.encoder.layers - 1))

    def given(self, labels: LabelSpace) -> params.Params:
        """The weights that a model with these labels takes over."""
        head = self._group_head(labels) if labels.group_vectors else {}
        experts = {  # That of a new source group starts as the global one.
            f"experts.{i}.{name}": weight
            for i, domain in enumerate([*labels.domains, ""] if self.experts else [])
            for name, weight in self.experts.get(domain, self.experts[""]).items()
        }
        return params.without_labels(self.weights) | experts | head

    def _group_head(self, labels: LabelSpace) -> params.Params:
        """Each label starts as its group, and each group as the same one here, or as neutral."""
        kernel = np.zeros((self.encoder.width, len(labels.outputs)), np.float32)
        bias = np.zeros(len(labels.outputs), np.float32)
        for i, output in enumerate(labels.outputs):
            takes_a_side = output.group in (POSITIVE, NEGATIVE)
            neutral = None if takes_a_side else self.group_outputs.get(NEUTRAL)
            source = self.group_outputs.get(output.group, neutral)
            if not output.dataset and source is not None:
                kernel[:, i] = self.weights["labels.kernel"][:, source]
                bias[i] = self.weights["labels.bias"][source]
        return {"labels.kernel": kernel, "labels.bias": bias}
