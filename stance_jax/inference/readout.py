"""How a model's outputs become probabilities of the labels that someone asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.special

from stance_jax.errors import StanceError
from stance_jax.inference import network
from stance_jax.inference.network import Network
from stance_jax.records import EMPTY_TARGET, EMPTY_TEXT, OK, LabelSet
from stance_jax.tasks.stance import StanceTask
from stance_jax.tasks.wording import fill


@dataclass(frozen=True)
class Readout:
    """A label's score is that of its best source, an output of one of the passes.

    This one form covers a dataset's own labels, a label mapping and NLI hypotheses.
    """

    passes: tuple[str, ...]  # The template of each.
    visible: tuple[int, ...]  # The outputs that the softmax runs over.
    sources: Mapping[str, Sequence[tuple[int, int]]]  # label -> (pass, output)
    explanation: str = ""
    needs_target: bool = False

    @property
    def labels(self) -> list[str]:
        return list(self.sources)

    @classmethod
    def in_one_pass(
        cls,
        template: str,
        visible: Sequence[int],
        outputs: Mapping[str, Sequence[int]],
        explanation: str = "",
        needs_target: bool = False,
    ) -> "Readout":
        sources = {label: [(0, i) for i in indices] for label, indices in outputs.items()}
        return cls((template,), tuple(visible), sources, explanation, needs_target)

    @classmethod
    def own_labels(cls, task: StanceTask, label_set: LabelSet) -> "Readout":
        outputs = task.outputs_of(label_set)
        sources = {label: [i] for label, i in zip(label_set.labels, outputs, strict=True)}
        return cls.in_one_pass(task.template, outputs, sources)

    def log_probs(
        self,
        model: Network,
        texts: Sequence[str],
        targets: Sequence[str],
        on_progress: Callable[[float], object] = lambda rows: None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every output's [passes, N, outputs] log-probability, and which texts were cut."""
        tokens = model.blueprint.encode(
            list(texts) * len(self.passes),
            [fill(template, target) for template in self.passes for target in targets],
        )
        mask = np.isin(np.arange(model.blueprint.architecture.labels), self.visible)
        scores = model.run(
            network.log_probs,
            tokens,
            mask,
            on_progress=lambda done: on_progress(done / len(self.passes)),
        )
        if np.isnan(scores).any():
            raise StanceError("The model's output is not finite: its training has diverged.")
        shape = len(self.passes), len(texts)
        return scores.reshape(*shape, -1), np.logical_or.reduce(tokens.was_cut.reshape(shape))

    def status(self, text: str, target: str) -> str:
        """Whether a row can be predicted, or why not."""
        if not text.strip():
            return EMPTY_TEXT
        return EMPTY_TARGET if self.needs_target and not target.strip() else OK

    def probabilities(self, log_probs: np.ndarray) -> np.ndarray:  # -> [N, labels]
        scores = np.full((log_probs.shape[1], len(self.sources)), -np.inf)
        for column, sources in enumerate(self.sources.values()):
            for pass_index, output in sources:
                scores[:, column] = np.maximum(scores[:, column], log_probs[pass_index, :, output])
        return scipy.special.softmax(scores, axis=1)

    def decide(self, probabilities: np.ndarray) -> list[str]:
        """The likeliest labels. A tie goes by the alphabet, so that their order decides nothing."""
        labels = self.labels
        order = sorted(range(len(labels)), key=labels.__getitem__)
        return [labels[order[i]] for i in probabilities[:, order].argmax(1)]
