"""Each trial changes what it says that it does, so that its row of the results page is fair."""

import numpy as np
import pytest

from benchmarks import universal_trials
from stance_jax import Model, StanceTask
from stance_jax.runtime.records import Dataset, Example, LabelSet
from stance_jax.tasks.start import Start
from tests.helpers import make_tiny

SIDES = LabelSet("d", "news", ("pro", "con"), ("positive", "negative"))


def test_experts_start_as_the_nli_model(nli):
    datasets, plain, found = [Dataset(SIDES, [])], Start.load(str(nli)), []
    for start in plain, universal_trials.with_experts(plain, datasets):
        config = make_tiny("universal", nli, {"model.experts": start is not plain})
        task = StanceTask.on(config, datasets, start)
        model = Model(task, task.first_weights())
        found.append(model.scorer(["I love it"], ["trams"], range(7), False, int)()[0])
    np.testing.assert_allclose(*found, atol=1e-5)


def test_balanced_sampling_evens_out_labels_and_then_topics():
    rows = [Example("", "a", "pro")] * 80 + [Example("", "b", "pro")] * 10
    rows += [Example("", "a", "con")] * 10
    plan = universal_trials.BalancedPlan([Dataset(SIDES, rows)], 1000, seed=0)
    counts, _ = np.histogram(list(plan.batches(0, 10)), [0, 80, 90, 100])
    assert counts / 10_000 == pytest.approx([0.25, 0.25, 0.5], abs=0.02)
