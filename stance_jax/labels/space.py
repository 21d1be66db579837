"""Which of a model's outputs stands for which label."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from stance_jax.domain.records import GROUPS, NLI, SAME_SIDE, LabelSet
from stance_jax.runtime.errors import StanceError


class Output(NamedTuple):
    """One row of the label matrix."""

    dataset: str  # Empty for a group that the datasets share.
    label: str
    group: str

    @property
    def name(self) -> str:
        return f"{self.dataset}__{self.label}" if self.dataset else self.label


@dataclass(frozen=True)
class LabelSpace:
    """The labels of all of a model's datasets, and how it is told their target."""

    label_sets: tuple[LabelSet, ...]
    template: str
    grouped_labels: bool = False
    group_vectors: bool = False
    hypothesis: str = ""  # Of an NLI model that was trained on stance: the wording that it learnt.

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

    @property
    def group_outputs(self) -> tuple[int, ...]:
        """With group vectors, the output of each output's group."""
        shared = {output.group: i for i, output in enumerate(self.outputs) if not output.dataset}
        groups = tuple(shared.get(output.group, i) for i, output in enumerate(self.outputs))
        return groups if self.group_vectors else ()

    def outputs_of(self, label_set: LabelSet) -> list[int]:
        """The output that stands for each of a training dataset's labels."""
        if self.grouped_labels:
            if "" in label_set.groups:
                label = label_set.labels[label_set.groups.index("")]
                raise StanceError(
                    f"Grouped labels need to know what {label!r} of {label_set.dataset} means. "
                    f'Say so with --config.data.label_map="{label}=for,...".'
                )
            return [GROUPS.index(group) for group in label_set.groups]
        return [i for i, output in enumerate(self.outputs) if output.dataset == label_set.dataset]
