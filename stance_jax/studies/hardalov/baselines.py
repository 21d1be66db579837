"""The majority, random and logistic regression rows of Hardalov et al.'s Table 5."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from stance_jax.data.catalog import Choice
from stance_jax.domain import metrics
from stance_jax.domain.records import Example
from stance_jax.runtime.log import log
from stance_jax.studies import markdown
from stance_jax.studies.study import Job, Outcome, Study, entry, seeds, selection

SYSTEMS = ("majority", "random", "logistic_regression")
_VOCABULARY = 15_000


def logistic_regression(train: Sequence[Example], test: Sequence[Example]) -> list[str]:
    """As in the paper's Appendix A: one vocabulary, and a vector each for target and text."""
    words = functools.cache(TfidfVectorizer(stop_words="english").build_analyzer())
    vectorizer = TfidfVectorizer(
        analyzer=lambda parts: [word for part in parts for word in words(part)],
        max_features=_VOCABULARY,
    )
    vectorizer.fit((example.target, example.text) for example in train)

    def features(examples: Sequence[Example]) -> Any:
        targets = vectorizer.transform((example.target,) for example in examples)
        return scipy.sparse.hstack([targets, vectorizer.transform((e.text,) for e in examples)])

    model = LogisticRegression(max_iter=1000).fit(features(train), [e.label for e in train])
    return model.predict(features(test)).tolist()


def _score(study: Study, system: str, choice: Choice, seed: int) -> dict[str, Any]:
    log.info(f"{system} on {choice.name}")
    test, labels = study.read(choice, "test"), list(choice.spec.labels)
    gold = [example.label for example in test]
    if system == "majority":
        predicted = [Counter(gold).most_common(1)[0][0]] * len(test)
    elif system == "random":
        predicted = np.random.default_rng(seed).choice(labels, len(test)).tolist()
    else:
        predicted = logistic_regression(study.read(choice, "train"), test)
    return metrics.report(metrics.confusion(gold, predicted, labels), labels)


def run(study: Study) -> Outcome:
    systems = selection(study.config, "systems", SYSTEMS)
    runs = [(s, c, seed) for s in systems for seed in seeds(study.config) for c in study.datasets]
    jobs = [
        Job(
            [system, choice.name, seed if system == "random" else None],
            functools.partial(_score, study, system, choice, seed),
        )
        for system, choice, seed in runs
    ]
    scores = [entry(*run, score) for run, score in zip(runs, study.gather(jobs), strict=True)]
    report = (
        f"# Baselines (Table 5)\n\n{markdown.score_table(scores)}\n\n"
        "As in the paper, the majority class is that of the test split. The mean F1 runs over the "
        "labels that occur in the gold or the predictions."
    )
    return Outcome(report, scores)
