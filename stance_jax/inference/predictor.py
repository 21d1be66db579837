"""The model that `stance_jax.load` returns."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stance_jax.config import GROUNDING_TASKS
from stance_jax.errors import StanceError
from stance_jax.inference import network
from stance_jax.inference.loading import Model, locate
from stance_jax.log import log, progress
from stance_jax.records import (
    NEGATIVE,
    OK,
    LabelRequest,
    Prediction,
    as_text,
    in_fixed_order,
    split_names,
)


def _as_texts(values: Iterable[Any], what: str) -> list[str]:
    if isinstance(values, str):
        raise StanceError(f"Give the {what} as a list, not as one string.")
    return [as_text(value) for value in values]


def as_rows(texts: Iterable[str], **others: Iterable[Any] | str) -> list[Any]:
    """A tuple for each text, of it and its item in each of the other lists."""
    columns = [_as_texts(texts, "texts")]
    count = len(columns[0])
    for what, given in others.items():
        what = what.replace("_", " ")
        columns.append(_as_texts([given] * count if isinstance(given, str) else given, what))
        if len(columns[-1]) != count:
            raise StanceError(
                f"There are {count} texts and {len(columns[-1])} {what}s. Give one {what} a text, "
                "or a single string for all."
            )
    return list(zip(*columns, strict=True))


def _label_request(
    labels: Sequence[str] | None,
    label_map: Mapping[str, str] | None,
    descriptions: Mapping[str, str] | None,
    hypothesis: str,
) -> LabelRequest:
    """Labels are names, also where a caller gives numbers."""
    if isinstance(labels, str):
        labels = split_names(labels)
    meanings, sentences = (
        {as_text(label): text for label, text in (given or {}).items()}
        for given in (label_map, descriptions)
    )
    names = [] if labels is None else _as_texts(labels, "labels")
    return LabelRequest(names, meanings, sentences, hypothesis)


class Predictor:
    def __init__(self, model: Model):
        self._model = model
        self._last_explanation = ""

    def predict(
        self,
        texts: Iterable[str],
        targets: Iterable[str] | str | None = None,
        labels: Sequence[str] | None = None,
        *,
        label_map: Mapping[str, str] | None = None,
        descriptions: Mapping[str, str] | None = None,
        hypothesis: str = "",
        out_of_fold: bool = True,
    ) -> list[Prediction]:
        """One prediction a text, in order.

        Args:
            texts: An empty one gets a status and no label.
            targets: One a text, or a single string for all.
            labels: Your own label names. By default the model's, or favor, against and none.
            label_map: What a label means, as in `{"1": "for", "-1": "against"}`.
            descriptions: For an NLI model, a sentence a label; `{target}` stands for the target.
            hypothesis: For an NLI model, the sentence that a supportive text entails.
            out_of_fold: Whether rows that `fit` learnt from get their cross-validated prediction.
        """
        if targets is None:
            targets = self._model.fitted.target or ""
        rows = [(text, target.strip()) for text, target in as_rows(texts, target=targets)]
        request = _label_request(labels, label_map, descriptions, hypothesis)
        return self._predict(rows, request, out_of_fold)

    def compare(self, texts: Iterable[str], others: Iterable[str] | str) -> list[Prediction]:
        """Labels each text and its counterpart in `others` as `same` or `different`.

        It needs a same-side run or an NLI model. Swapping the two changes nothing.
        """
        rows = [in_fixed_order(*row) for row in as_rows(texts, other_text=others)]
        return self._predict(rows, LabelRequest(pairs=True), out_of_fold=True)

    def rank_other_side(self, text: str, candidates: Iterable[str]) -> list[tuple[int, float]]:
        """Each candidate's index and its probability of opposing `text`, the likeliest first.

        The candidates should be on the text's topic. Empty ones are left out.
        """
        if not as_text(text).strip():
            raise StanceError("The text to rank against is empty.")
        readout = self._model.readout(LabelRequest(pairs=True))
        outputs = self._model.network.blueprint.task.outputs
        opposing = [
            label
            for label, sources in readout.sources.items()
            if any(outputs[i].group == NEGATIVE for _, i in sources)
        ]
        if not opposing:
            raise StanceError(
                f"None of {', '.join(readout.labels)} is known to mean a different side. "
                'Fit again with --label_map="LABEL=different,LABEL=same".'
            )
        scores = [
            (i, sum(prediction.probabilities[label] for label in opposing))
            for i, prediction in enumerate(self.compare(candidates, text))
            if prediction.status == OK
        ]
        return sorted(scores, key=lambda item: -item[1])

    def embed(self, texts: Iterable[str], *, normalize: bool = False) -> np.ndarray:
        """[N, D]: the last layer's mean over each text's real tokens; if asked, of length 1."""
        vectors = self._model.network.vectors(network.mean_token, _as_texts(texts, "texts"))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if normalize else vectors

    def _predict(
        self, rows: list[tuple[str, str]], request: LabelRequest, out_of_fold: bool
    ) -> list[Prediction]:
        readout = self._model.readout(request)
        if readout.explanation != self._last_explanation:
            self._last_explanation = readout.explanation
            log.info(readout.explanation)

        distinct = list(dict.fromkeys(row for row in rows if readout.status(*row) == OK))
        with progress("predicting", len(distinct), "row") as bar:
            scored = self._model.start_scoring(readout, distinct, bar.update, out_of_fold)()
        self._model.report(scored.flags.sum(0))

        decided = zip(distinct, readout.decide(scored.probabilities), strict=True)
        predictions = {
            row: Prediction(label, dict(zip(readout.labels, probabilities, strict=True)))
            for (row, label), probabilities in zip(
                decided, scored.probabilities.tolist(), strict=True
            )
        }
        return [predictions.get(row) or Prediction(None, {}, readout.status(*row)) for row in rows]


def load(model: str | Path, *, max_length: int = 0, context: str | Path = "") -> Any:
    """Loads a run's folder, a transformers folder or a Hugging Face name.

    Args:
        model: For a run, its best checkpoint is used; name a step's folder for another.
        max_length: Tokens of text and target together. By default the run's or the encoder's.
        context: For a grounding run, a folder of tables that add to those it was trained with.

    Returns:
        A `Predictor` or, for a grounding run, a `GroundedPredictor`.
    """
    found = locate(model)
    if found.step and found.task in GROUNDING_TASKS:
        from stance_jax.inference.grounding import predictor  # It imports this module.

        if max_length:
            raise StanceError("A grounding run keeps the max_length that it was trained with.")
        return predictor.GroundedPredictor(
            predictor.GroundedModel(found.step, found.manifest, context)
        )
    if context:
        raise StanceError(f"{model} is no grounding run, and so takes no context.")
    return Predictor(found.open(max_length))
