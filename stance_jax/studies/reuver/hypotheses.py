"""Reuver et al.'s five hypotheses, each with an effect, a 95% interval and a verdict.

The unit is the dataset: seeds are averaged first, and intervals run over datasets, because the
claims are about stance data in general. Effects are in macro-F1 points, but for 1.2.
"""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats


class System(NamedTuple):
    definition: str
    encoding: str
    knowledge: str

    @property
    def name(self) -> str:
        return "/".join(self)


class Facts(NamedTuple):
    """Of one dataset."""

    scores: Mapping[System, float]
    is_cross_topic: bool
    labels: int
    training_topics: int


Effect = tuple[float | None, list[float] | None]
NOT_TESTABLE: Effect = (None, None)


def _matched(
    facts: Facts, choice: str, values: tuple[str, str], **fixed: str
) -> list[tuple[float, float]]:
    """The scores of systems that differ only in `choice`, for each of its two values."""
    return [
        (score, facts.scores[other])
        for system, score in facts.scores.items()
        if system._replace(**{choice: values[0]}, **fixed) == system
        and (other := system._replace(**{choice: values[1]})) in facts.scores
    ]


def _mean_gain(datasets: Sequence[Facts], choice: str, values: tuple[str, str]) -> Effect:
    matched = [pairs for facts in datasets if (pairs := _matched(facts, choice, values))]
    gains = [statistics.fmean(one - other for one, other in pairs) for pairs in matched]
    if len(gains) < 2 or not np.ptp(gains):
        return (gains[0], None) if gains else NOT_TESTABLE
    return statistics.fmean(gains), list(scipy.stats.ttest_1samp(gains, 0).confidence_interval())


def _same_side_is_more_robust(datasets: Sequence[Facts]) -> Effect:
    # Only where pro/con has two labels too: scores over more labels are lower for that alone.
    comparable = [facts for facts in datasets if facts.is_cross_topic and facts.labels == 2]
    return _mean_gain(comparable, "definition", ("same_side", "pro_con"))


def _topics_correlate(datasets: Sequence[Facts]) -> Effect:
    points = [
        (facts.training_topics, statistics.fmean(scores))
        for facts in datasets
        if facts.is_cross_topic
        and (scores := [f for system, f in facts.scores.items() if system.definition == "pro_con"])
    ]
    if len(points) < 4 or not np.ptp(points, axis=0).all():
        return NOT_TESTABLE
    correlation = scipy.stats.pearsonr(*np.transpose(points))
    return correlation.statistic, list(correlation.confidence_interval())


def _bi_encoding_is_steadier(datasets: Sequence[Facts]) -> Effect:
    """Cross-encoding's gap between in-topic and cross-topic data, less bi-encoding's."""
    in_topic, cross_topic = (
        np.array(
            [
                np.mean(pairs, axis=0)
                for facts in datasets
                if facts.is_cross_topic == is_cross
                and (pairs := _matched(facts, "encoding", ("cross", "bi"), definition="same_side"))
            ]
        )
        for is_cross in (False, True)
    )
    if not len(in_topic) or not len(cross_topic):
        return NOT_TESTABLE
    contrast = np.sign(in_topic.mean(0) - cross_topic.mean(0)) * [1, -1]
    one, other = in_topic @ contrast, cross_topic @ contrast
    if min(len(one), len(other)) < 2 or not np.ptp(one) + np.ptp(other):
        return one.mean() - other.mean(), None
    welch = scipy.stats.ttest_ind(one, other, equal_var=False)
    return one.mean() - other.mean(), list(welch.confidence_interval())


_NULL = "1.2"  # It claims that there is no effect; the others claim a positive one.
HYPOTHESES: dict[str, tuple[str, Callable[[Sequence[Facts]], Effect]]] = {
    "1.1": ("Same-side beats pro/con across topics", _same_side_is_more_robust),
    _NULL: ("The number of training topics does not matter (Pearson's r)", _topics_correlate),
    "2.1": ("Bi-encoding differs less between in-topic and cross-topic", _bi_encoding_is_steadier),
    "2.2": (
        "Cross-encoding beats bi-encoding",
        lambda d: _mean_gain(d, "encoding", ("cross", "bi")),
    ),
    "3.1": ("NLI training helps", lambda d: _mean_gain(d, "knowledge", ("nli", "plain"))),
}


def _verdict(number: str, interval: Sequence[float] | None) -> str:
    if interval is None:
        return "not testable on this selection"
    if interval[0] <= 0 <= interval[1]:
        return "not contradicted" if number == _NULL else "inconclusive"
    return "supported" if interval[0] > 0 and number != _NULL else "contradicted"


def judge(datasets: Sequence[Facts]) -> dict[str, dict[str, Any]]:
    found = {}
    for number, (claim, measure) in HYPOTHESES.items():
        effect, interval = measure(datasets)
        verdict = _verdict(number, interval)
        found[number] = {"claim": claim, "effect": effect, "interval": interval, "verdict": verdict}
    return found
