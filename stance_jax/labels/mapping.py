"""From a run's trained labels to labels it has never seen (Hardalov et al., section 4.2)."""

from collections.abc import Mapping, Sequence

import numpy as np

from stance_jax.labels.meanings import NEIGHBOURS, plain_name
from stance_jax.labels.name_vectors import NameVectors
from stance_jax.labels.readout import Readout
from stance_jax.labels.space import LabelSpace, Output
from stance_jax.runtime.errors import StanceError, unknown

METHODS = ("weak", "soft", "hard")


def _nearest(name: str, candidates: Sequence[str], vectors: NameVectors) -> str:
    """The candidate with the closest name by cosine (eq. 4)."""
    ordered = sorted(candidates)
    for candidate in ordered:
        if len(ordered) == 1 or plain_name(candidate) == plain_name(name):
            return candidate
    embedded = vectors([plain_name(label) or label for label in (name, *ordered)])
    embedded = embedded / np.maximum(np.linalg.norm(embedded, axis=1, keepdims=True), 1e-12)
    return ordered[int(np.argmax(embedded[1:] @ embedded[0]))]


def _remembering(vectors: NameVectors, every_name: Sequence[str]) -> NameVectors:
    """Embeds all the names in one call, and only if one is ever needed."""
    names = sorted({plain_name(name) or name for name in every_name})
    table: dict[str, np.ndarray] = {}

    def look_up(wanted: Sequence[str]) -> np.ndarray:
        if not table:
            table.update(zip(names, vectors(names), strict=True))
        return np.array([table[name] for name in wanted])

    return look_up


def _candidates(output: Output, groups: Mapping[str, str], method: str) -> list[str]:
    """The labels among which an output's name chooses."""
    if method == "soft" or not output.group:
        return list(groups)
    for group in NEIGHBOURS[output.group][: 1 if method == "hard" else None]:
        if members := [label for label in groups if groups[label] == group]:
            return members
    return []


def assign(
    outputs: Sequence[Output], groups: Mapping[str, str], method: str, vectors: NameVectors
) -> dict[str, list[int]]:
    """The outputs that stand for each label. `groups` holds "" where a group is not known.

    Hard mapping leaves out the outputs whose group has no label.
    """
    if method not in METHODS:
        raise unknown("mapping", method, METHODS)
    vectors = _remembering(vectors, [*groups, *(output.label for output in outputs)])
    trained = {output.label: output.group for output in outputs if output.group}
    if method != "soft" and trained:
        groups = {
            label: group or trained[_nearest(label, list(trained), vectors)]
            for label, group in groups.items()
        }
    assigned: dict[str, list[int]] = {label: [] for label in groups}
    for index, output in enumerate(outputs):
        if candidates := _candidates(output, groups, method):
            assigned[_nearest(output.label, candidates, vectors)].append(index)
    shared = {output.group: i for i, output in enumerate(outputs) if not output.dataset}
    if method != "soft" and 0 < len(shared) < len(outputs):
        # A run with group vectors. Only labels that share a group need its trained labels.
        for label, group in groups.items():
            if list(groups.values()).count(group) == 1:
                assigned[label] = [shared[group]]
            else:
                own = [i for i in assigned[label] if outputs[i].group == group]
                assigned[label] = [i for i in own if outputs[i].dataset] or [shared[group]]
    return assigned


def readout(space: LabelSpace, assigned: Mapping[str, Sequence[int]], title: str) -> Readout:
    """Nothing is masked, and a label scores as its best output does, as in the paper."""
    if not any(assigned.values()):
        raise StanceError(
            f"No trained label maps to any of {', '.join(assigned)}. Use the weak mapping."
        )
    lines = [
        f"  {label} <- {', '.join(space.outputs[i].name for i in indices) or '(nothing)'}"
        for label, indices in assigned.items()
    ]
    explanation = "\n".join([f"{title}:", *lines])
    return Readout.in_one_pass(space.template, range(len(space.outputs)), assigned, explanation)
