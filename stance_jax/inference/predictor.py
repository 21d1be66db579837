"""The model that `stance_jax.load` returns."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stance_jax.errors import StanceError
from stance_jax.inference import network
from stance_jax.inference.loading import Model, open_model
from stance_jax.log import log, progress
from stance_jax.records import OK, LabelRequest, Prediction, as_text, split_names


def _as_texts(values: Iterable[Any], what: str) -> list[str]:
    if isinstance(values, str):
        raise StanceError(f"Give the {what} as a list, not as one string.")
    return [as_text(value) for value in values]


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
        rows = self._rows(texts, targets)
        readout = self._model.readout(_label_request(labels, label_map, descriptions, hypothesis))
        if readout.explanation != self._last_explanation:
            self._last_explanation = readout.explanation
            log.info(readout.explanation)

        distinct = list(dict.fromkeys(row for row in rows if readout.status(*row) == OK))
        with progress("predicting", len(distinct), "row") as bar:
            scored = self._model.score(readout, distinct, bar.update, out_of_fold)
        if cut := scored.was_cut.sum():
            log.info(f"Texts cut to {self._model.network.blueprint.max_length} tokens: {cut}.")
        if held_out := scored.is_out_of_fold.sum():
            log.info(f"Rows that `fit` learnt from, predicted out of fold: {held_out}.")

        decided = zip(distinct, readout.decide(scored.probabilities), strict=True)
        predictions = {
            row: Prediction(label, dict(zip(readout.labels, probabilities, strict=True)))
            for (row, label), probabilities in zip(
                decided, scored.probabilities.tolist(), strict=True
            )
        }
        return [predictions.get(row) or Prediction(None, {}, readout.status(*row)) for row in rows]

    def embed(self, texts: Iterable[str]) -> np.ndarray:
        """[N, D]: the last layer's mean over each text's real tokens."""
        return self._model.network.vectors(network.mean_token, _as_texts(texts, "texts"))

    def _rows(
        self, texts: Iterable[str], targets: Iterable[str] | str | None
    ) -> list[tuple[str, str]]:
        texts = _as_texts(texts, "texts")
        if targets is None:
            targets = self._model.fitted.target or ""
        targets = _as_texts([targets] * len(texts) if isinstance(targets, str) else targets, "")
        if len(targets) != len(texts):
            raise StanceError(
                f"There are {len(texts)} texts and {len(targets)} targets. Give one target a "
                "text, or a single string for all."
            )
        return [(text, target.strip()) for text, target in zip(texts, targets, strict=True)]


def load(model: str | Path, *, max_length: int = 0) -> Predictor:
    """Loads a run's folder, a transformers folder or a Hugging Face name.

    Args:
        model: For a run, its best checkpoint is used; name a step's folder for another.
        max_length: Tokens of text and target together. By default the run's or the encoder's.
    """
    return Predictor(open_model(model, max_length))
