"""Finds targets with no LLM: keyphrases ranked by an encoder, then a stance model."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stance_jax.inference import language
from stance_jax.loading import open_model
from stance_jax.model import Model
from stance_jax.open_target import job, keyphrases
from stance_jax.runtime.log import log
from stance_jax.runtime.records import (
    DEFAULT_LABELS,
    EMPTY_TEXT,
    Finding,
    LabelRequest,
    no_progress,
)
from stance_jax.tables import Table

UNRELATED = "unrelated"
_PHRASES_KEPT = 5  # Of a text's ranked phrases, those that may lead to a listed target.
_MOST_REMEMBERED = 100_000


@dataclass(frozen=True)
class Listing:
    """The targets that a user expects, as in Target-Stance Extraction (Li et al., 2023)."""

    targets: tuple[str, ...]
    min_similarity: float
    keep_phrase: bool = False  # The phrase nearest to the list, in place of the listed target.


class Ranker:
    def __init__(self, encoder: str):
        self._name = encoder
        self._vectors: dict[str, np.ndarray] = {}

    @functools.cached_property
    def _encoder(self) -> Model:
        return open_model(self._name)

    def targets(
        self, texts: Sequence[str], phrases: Sequence[Sequence[str]], listing: Listing | None
    ) -> list[str | None]:
        """Empty where a text has no phrase, and None where it fits no listed target."""
        if len(self._vectors) > _MOST_REMEMBERED:
            self._vectors.clear()
        wanted = {*texts, *(listing.targets if listing else ()), *(p for ps in phrases for p in ps)}
        new = sorted(wanted - self._vectors.keys())
        self._vectors.update(zip(new, self._encoder.embed(new, normalize=True), strict=True))
        rows = zip(texts, phrases, strict=True)
        return [self._target(text, own, listing) if own else "" for text, own in rows]

    def _target(self, text: str, phrases: Sequence[str], listing: Listing | None) -> str | None:
        order = np.argsort(-self._cosines(phrases, [text])[:, 0], kind="stable")
        ranked = [phrases[i] for i in order[:_PHRASES_KEPT]]
        if not listing:
            return ranked[0]
        cosines = self._cosines(ranked, listing.targets)
        phrase, target = np.unravel_index(cosines.argmax(), cosines.shape)
        if listing.keep_phrase:
            return ranked[phrase]
        return listing.targets[target] if cosines.max() >= listing.min_similarity else None

    def _cosines(self, rows: Sequence[str], columns: Sequence[str]) -> np.ndarray:
        return np.inner(*([self._vectors[name] for name in names] for names in (rows, columns)))


class LocalFinder:
    def __init__(self, name: str | Path, encoder: str, precision: str | None = None):
        self._model = model = open_model(name, to_classify=True, precision=precision)
        log.info(f"Model: {model.in_words}.")
        self._identity = model.identity + (precision or "")
        self._encoder, self._ranker = encoder, Ranker(encoder)
        space = model.task.labels
        has_own_labels = len(space.label_sets) == 1 and not space.is_nli
        self._readout = model.readout(LabelRequest(() if has_own_labels else DEFAULT_LABELS))

    def find(
        self,
        texts: Sequence[str],
        max_words: int,
        listing: Listing | None = None,
        given: Sequence[Sequence[str]] | None = None,
    ) -> list[Finding]:
        """`given` holds each text's phrases, where another program has generated them."""
        phrases = given or [keyphrases.candidates(text, max_words) for text in texts]
        return self.stances(texts, self._ranker.targets(texts, phrases, listing))

    def in_table(
        self,
        table: Table,
        columns: Sequence[str],
        max_words: int,
        listing: Listing | None,
        output: Path | None,
    ) -> contextlib.AbstractContextManager[Iterator[Finding]]:
        """`columns` hold the texts and, if there are two, their phrases."""

        def find(rows: list[list[str]]) -> list[Finding]:
            given = [keyphrases.listed(row[1]) for row in rows] if len(columns) > 1 else None
            return self.find([row[0] for row in rows], max_words, listing, given)

        language.warn_unless_read(self._model.task.tokenizer, (r[0] for r in table.texts(*columns)))
        settings = [self._identity, self._encoder, max_words, repr(listing)]
        return job.resumable(find, table.posts(*columns), output, settings, table)

    def stances(self, texts: Sequence[str], targets: Sequence[str | None]) -> list[Finding]:
        rows = list(zip(texts, targets, strict=True))
        ready = sorted({(text, target) for text, target in rows if text.strip() and target})
        flags, scores = self._model.start_scoring(self._readout, ready, no_progress, False)()
        self._model.report(flags.sum(0))
        stances = dict(zip(ready, self._readout.decide(scores), strict=True))

        def finding(text: str, target: str | None) -> Finding:
            if not text.strip():
                return Finding(status=EMPTY_TEXT)
            if target is None:
                return Finding(UNRELATED, status="near no listed target")
            if not target:
                return Finding(status="no phrase in the text")
            return Finding(target, stances[text, target])

        return [finding(*row) for row in rows]
