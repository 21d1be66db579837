"""Each system's stored scores of each row, and the figures that follow from them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import numpy as np
import scipy.optimize
import scipy.special

from benchmarks.models import systems
from benchmarks.models.suite import (
    AS_DEMOCRAT,
    AS_REPUBLICAN,
    FAVOR,
    FOREIGN_OFF_TOPIC,
    LANGUAGES,
    LEARNT,
    NEW_LANGUAGES,
    NONE,
    OFF_TOPIC,
    Suite,
)
from stance_jax.domain import metrics
from stance_jax.estimates import comparing
from stance_jax.runtime import files

_BINS = 10


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The expected one, over bins of equal width."""
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins))


class Results:
    def __init__(self, path: Path, suite: Suite, precision: str | None = None):
        self._path, self.suite, self._precision = path, suite, precision

    def _stored(self) -> dict:
        return files.read_json(self._path) if self._path.exists() else {}

    def log_probs(self, system: str, name: str) -> np.ndarray:
        """Computed once, so that test rows are scored once and a killed command goes on."""
        scaled, offset = systems.without_offset(system)
        if scaled != system:
            offsets = offset * np.equal(self.suite.labels(name), NONE)
            return scipy.special.log_softmax(self.log_probs(scaled, name) + offsets, axis=1)
        key, rows = f"{self.suite.split} {system} {name}", self.suite.rows(name)
        digest = files.json_digest(rows)[:12]
        if self._stored().get(key, {}).get("rows") != digest:
            scores = systems.log_probs(system, self.suite, name, self._precision)
            hundredths = np.rint(-100 * scores).astype(int)
            found = {"rows": digest, "surprise": ",".join(map(str, hundredths.ravel()))}
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self._path.with_suffix(".lock")):
                files.write_json(self._path, self._stored() | {key: found})
        return (
            np.array(self._stored()[key]["surprise"].split(","), float).reshape(len(rows), -1)
            / -100
        )

    def gold(self, name: str) -> list[str]:
        return [example.label for example in self.suite.rows(name)]

    def predicted(self, system: str, name: str) -> np.ndarray:
        return np.array(self.suite.labels(name))[self.log_probs(system, name).argmax(1)]

    def macro_f1(self, system: str, name: str) -> float:
        both = self.gold(name), self.predicted(system, name).tolist()
        return float(metrics.macro_f1(metrics.confusion(*both, self.suite.labels(name))))

    def calibration_error(self, system: str, names: Sequence[str]) -> float:
        confidence = [np.exp(self.log_probs(system, name).max(1)) for name in names]
        is_right = [self.predicted(system, name) == self.gold(name) for name in names]
        return calibration_error(np.concatenate(confidence), np.concatenate(is_right))

    def temperature(self, system: str, names: Sequence[str]) -> float:
        """The one under which the gold labels are likeliest."""
        parts = [
            (
                self.log_probs(system, name),
                list(map(self.suite.labels(name).index, self.gold(name))),
            )
            for name in names
        ]

        def surprise(temperature: float) -> float:
            tempered = ((scipy.special.log_softmax(s / temperature, axis=1), g) for s, g in parts)
            return -sum(scores[np.arange(len(gold)), gold].sum() for scores, gold in tempered)

        return float(scipy.optimize.minimize_scalar(surprise, bounds=(0.2, 10)).x)

    def scores(self, listed: Sequence[str], names: Sequence[str]) -> Iterator[list[str]]:
        """A table. Each later system has the first one's lead over it, with a paired interval."""
        yield ["system", *names, "mean", "calibration error", "the first's lead"]
        for system in listed:
            f1 = [self.macro_f1(system, name) for name in names]
            cells = [f"{score:.1f}" for score in [*f1, np.mean(f1)]]
            error = self.calibration_error(system, names)
            yield [system, *cells, f"{error:.3f}", self._lead(listed[0], system, names)]

    def by_language(self, listed: Sequence[str]) -> Iterator[list[str]]:
        """A table of the sets in other languages. A star marks those that a system learnt from."""
        yield ["language", "dataset", *listed, *(f"lead over {other}" for other in listed[1:])]
        read_by_all = [name for name in NEW_LANGUAGES if all(self._reads(s, name) for s in listed)]
        for first_cells, names in [
            *(([LANGUAGES[name], name], [name]) for name in NEW_LANGUAGES),
            (["mean", f"the {len(NEW_LANGUAGES)} above"], [*NEW_LANGUAGES]),
            (["mean", f"the {len(read_by_all)} that all read"], read_by_all),
            *(([LANGUAGES[name], name], [name]) for name in LEARNT),
        ]:
            able = [system for system in listed if all(self._reads(system, n) for n in names)]
            scores = {
                system: f"{np.mean([self.macro_f1(system, name) for name in names]):.1f}"
                + "\\*" * systems.has_learnt(system, names[0])
                for system in able
            }
            leads = {other: self._lead(listed[0], other, names) for other in able}
            yield [
                *first_cells,
                *(scores.get(system, "-") for system in listed),
                *(leads.get(other, "-") for other in listed[1:]),
            ]

    def _reads(self, system: str, name: str) -> bool:
        """A row that gets no label is stored as an even guess."""
        scores = self.log_probs(systems.without_offset(system)[0], name)
        return bool(np.mean(np.ptp(scores, axis=1) > 0) > 0.8)

    def _lead(self, first: str, other: str, names: Sequence[str]) -> str:
        if first == other:
            return ""
        groups = {
            name: Counter(
                zip(
                    self.gold(name), *(self.predicted(s, name) for s in (other, first)), strict=True
                )
            )
            for name in names
        }
        return "{difference:+.1f} ({low:+.1f} to {high:+.1f})".format(
            **comparing.paired_test(groups)
        )

    def probes(self, listed: Sequence[str]) -> Iterator[list[str]]:
        off_topic = "off-topic: none", "the same in other languages"
        yield ["system", *off_topic, "another name: another label", "favor: as D, as R"]
        for system in listed:
            left, right = (self.predicted(system, name) for name in (AS_DEMOCRAT, AS_REPUBLICAN))
            yield [
                system,
                *(
                    f"{np.mean(self.predicted(system, name) == NONE):.1%}"
                    if self._reads(system, name)
                    else "-"
                    for name in (OFF_TOPIC, FOREIGN_OFF_TOPIC)
                ),
                f"{np.mean(left != right):.1%}",
                f"{np.mean(left == FAVOR):.1%}, {np.mean(right == FAVOR):.1%}",
            ]
