"""Stance classification over several datasets, each with labels of its own."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from stance_jax.data.pipeline import Batch
from stance_jax.errors import StanceError
from stance_jax.models.architecture import Architecture, Outputs
from stance_jax.models.attention import MASKED
from stance_jax.models.dropout import Key
from stance_jax.models.encoder import EncoderConfig
from stance_jax.models.mole import Mole
from stance_jax.records import GROUPS, NLI, SAME_SIDE, LabelSet
from stance_jax.tasks.wording import require_placeholder


def branch_log_probs(logits: jax.Array, mask: jax.Array) -> jax.Array:  # [E, B, L]
    return jax.nn.log_softmax(jnp.where(mask, logits, MASKED))


def mix(log_probs: jax.Array) -> jax.Array:  # [E, B, L] -> [B, L]
    """The mean of the probabilities (eq. 1). With averaged logits one expert could veto."""
    return jax.nn.logsumexp(log_probs, axis=0) - np.log(len(log_probs))


def cross_entropy(log_probs: jax.Array, label: jax.Array) -> jax.Array:  # [B, L], [B] -> [B]
    return -jnp.take_along_axis(log_probs, label[:, None], axis=1)[:, 0]


@dataclass(frozen=True)
class StanceLoss:
    """Eq. 7 of Hardalov et al. Returns per-example terms; the loop minimises "loss"."""

    mixture_weight: float
    adversary_weight: float

    def __call__(self, model: Mole, batch: Batch, key: Key) -> dict[str, jax.Array]:
        return self.terms(model.architecture, model(batch.packed, key), batch.features)

    def terms(
        self, architecture: Architecture, outputs: Outputs, features: Mapping[str, jax.Array]
    ) -> dict[str, jax.Array]:
        # With the prior added in training, the logits themselves are those of balanced labels.
        prior, mask = features.get("log_prior", 0.0), features["label_mask"]
        log_probs = branch_log_probs(outputs.logits + prior, mask)
        loss = cross_entropy(mix(log_probs), features["label"])
        terms = {}
        if architecture.domains:
            own = jnp.take_along_axis(log_probs, features["domain"][None, :, None], axis=0)[0]
            terms = {"mixture": loss, "expert": cross_entropy(own, features["label"])}
            loss = self.mixture_weight * loss + (1 - self.mixture_weight) * terms["expert"]
        if groups := architecture.groups:  # What a label that was never seen will rely on.
            by_group = mix(branch_log_probs(outputs.logits[..., np.array(groups)] + prior, mask))
            terms["group"] = cross_entropy(by_group, features["label"])
            loss = (loss + terms["group"]) / 2
        if outputs.adversary_logits is not None:
            guesses = jax.nn.log_softmax(outputs.adversary_logits)
            terms["adversary"] = cross_entropy(guesses, features["dataset"])
            loss += self.adversary_weight * terms["adversary"]
        return {"loss": loss, **terms}


class Output(NamedTuple):
    """One row of the label matrix."""

    dataset: str  # Empty for a group that the datasets share.
    label: str
    group: str

    @property
    def name(self) -> str:
        return f"{self.dataset}__{self.label}" if self.dataset else self.label


@dataclass(frozen=True)
class StanceTask:
    """Built from a config and label sets alone, so that restoring a run needs no data."""

    label_sets: tuple[LabelSet, ...]
    experts: bool
    label_bias: bool
    grouped_labels: bool
    group_vectors: bool
    label_prior: bool
    sentences: int  # As in `Architecture`.
    loss: StanceLoss
    template: str  # How a target is written out for the model.

    @classmethod
    def from_config(cls, config: Mapping[str, Any], label_sets: Sequence[LabelSet]) -> "StanceTask":
        task = config["task"]
        is_setfit = task["name"] == "setfit"
        is_pairs = any(label_set.domain == SAME_SIDE for label_set in label_sets)
        template = task["target_template"]
        if is_setfit and (config["model"]["experts"] or task["adversary_weight"]):
            raise StanceError("SetFit has no experts or adversary. Start from pro_con_setfit.")
        if task["group_vectors"] and (is_setfit or task["grouped_labels"]):
            raise StanceError(
                "task.group_vectors goes with neither SetFit nor task.grouped_labels."
            )
        if template or is_pairs:  # Otherwise the text stands alone.
            require_placeholder(template, "task.target_template")
        return cls(
            label_sets=tuple(label_sets),
            experts=config["model"]["experts"],
            label_bias=config["model"]["head"] == "per_dataset",
            grouped_labels=task["grouped_labels"],
            group_vectors=task["group_vectors"],
            label_prior=task["label_prior"],
            sentences=is_setfit * (2 if is_pairs and task["pair_input"] == "apart" else 1),
            loss=StanceLoss(task["mixture_weight"], task["adversary_weight"]),
            template=template,
        )

    @functools.cached_property
    def domains(self) -> list[str]:
        return sorted({label_set.domain for label_set in self.label_sets})

    @property
    def is_nli(self) -> bool:
        return self.domains == [NLI] and len(self.label_sets) == 1

    @property
    def compares_pairs(self) -> bool:
        return SAME_SIDE in self.domains

    @functools.cached_property
    def outputs(self) -> list[Output]:
        groups = [Output("", group, group) for group in GROUPS]
        if self.grouped_labels:
            return groups
        own = [
            Output(label_set.dataset, label, group)
            for label_set in self.label_sets
            for label, group in zip(label_set.labels, label_set.groups, strict=True)
        ]
        return own + groups if self.group_vectors else own

    def outputs_of(self, label_set: LabelSet) -> list[int]:
        """The output that stands for each of a training dataset's labels."""
        if self.grouped_labels:
            return [GROUPS.index(group) for group in label_set.groups]
        return [i for i, output in enumerate(self.outputs) if output.dataset == label_set.dataset]

    def architecture(self, encoder: EncoderConfig, dtype: str) -> Architecture:
        shared = {output.group: i for i, output in enumerate(self.outputs) if not output.dataset}
        groups = [shared.get(output.group, i) for i, output in enumerate(self.outputs)]
        return Architecture(
            encoder=encoder,
            labels=len(self.outputs) or 1,
            domains=len(self.domains) if self.experts else 0,
            adversary_classes=len(self.label_sets) if self.loss.adversary_weight else 0,
            label_bias=self.label_bias,
            sentences=self.sentences,
            dtype=dtype,
            groups=tuple(groups) if self.group_vectors else (),
        )

    def features(self, label_set: LabelSet, labels: Sequence[str]) -> dict[str, np.ndarray]:
        """What the loss needs besides the tokens, for examples of one dataset."""
        outputs = dict(zip(label_set.labels, self.outputs_of(label_set), strict=True))
        mask = np.isin(np.arange(len(self.outputs)), list(outputs.values()))
        chosen = np.array([outputs[label] for label in labels], np.int32)
        counts = np.bincount(chosen, minlength=len(mask)) + 1
        log_prior = np.tile(np.log(counts / counts[mask].sum(), dtype=np.float32), (len(labels), 1))
        return {
            **({"log_prior": log_prior} if self.label_prior else {}),
            "label": chosen,
            "label_mask": np.tile(mask, (len(labels), 1)),
            "dataset": np.full(len(labels), self.label_sets.index(label_set), np.int32),
            "domain": np.full(len(labels), self.domains.index(label_set.domain), np.int32),
        }
