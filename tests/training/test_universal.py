import json

import numpy as np
import pytest

import stance_jax
from stance_jax.data import batches
from stance_jax.domain.records import LabelSet
from stance_jax.labels import mapping
from stance_jax.labels.wording import fill
from stance_jax.loading import open_model
from stance_jax.models import lora
from stance_jax.studies.runner import run_study
from stance_jax.tasks.stance import StanceTask
from stance_jax.tasks.start import Start
from tests.helpers import (
    as_matrix,
    assert_refused,
    logged,
    make_tiny,
    read_csv,
    transformers_probabilities,
)

TEXTS = ["I love it", "Ban it"]
SEEN = {"data.datasets": "sample_posts,sample_debates"}


def skewed(pro, con):
    label_set = LabelSet("d", "news", ("pro", "con"), ("positive", "negative"))
    yes, no = (stance_jax.Example("Trams", "trams", label) for label in label_set.labels)
    return stance_jax.Dataset(label_set, [yes] * pro + [no] * con, [yes] * 9 + [no])


@pytest.fixture(scope="module")
def study(nli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("transfer")
    changes = {
        "study.systems": "universal,universal_averaged,untrained",
        "study.held_out": "sample_news",
    }
    run_study(make_tiny("transfer", nli, changes), folder)
    return folder


@pytest.fixture(scope="module")
def run(study):
    return study / "runs/universal/without_sample_news/seed0"


def test_before_training_it_is_the_nli_model(nli, tmp_path):
    untrained = SEEN | {"train.learning_rate": 0.0, "task.tune_prior": False}
    stance_jax.train(make_tiny("universal", nli, untrained), tmp_path)
    theirs, _ = transformers_probabilities(nli, TEXTS, ["The author supports trams."] * 2)
    model = stance_jax.load(tmp_path, max_length=32)
    for labels in ["against", "none", "favor"], ["refute", "discuss", "endorse"]:
        ours = as_matrix(model.predict(TEXTS, "trams", labels), labels)
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_half_the_loss_is_the_groups_alone(run):
    first, *_, last = logged(run)
    assert first["loss"] == pytest.approx(first["group"])  # No label has left its group yet.
    assert last["loss"] != last["group"]


def test_an_unseen_label_takes_its_groups_vector_unless_it_shares_the_group(nli):
    label_set = LabelSet(
        "d", "news", ("agree", "query", "comment"), ("positive", "discuss", "discuss")
    )
    dataset = stance_jax.Dataset(
        label_set, [stance_jax.Example("", "", label) for label in ["agree"] * 5 + ["query"] * 2]
    )
    task = StanceTask.on(make_tiny("universal", nli), [dataset], Start.load(str(nli)))
    groups = {"pro": "positive", "con": "negative", "query": "discuss", "comment": "discuss"}
    assigned = mapping.assign(task.labels.outputs, groups, "weak", lambda names: np.eye(len(names)))
    names = {label: [task.labels.outputs[i].name for i in own] for label, own in assigned.items()}
    assert names == {
        "pro": ["positive"],
        "con": ["negative"],
        "query": ["d__query"],
        "comment": ["d__comment"],
    }


@pytest.mark.parametrize(
    ("batch_by", "shares"), [("square_root", [0.9, 0.1]), ("label_root", [0.75, 0.25])]
)
def test_the_prior_in_training_is_that_of_the_batches(nli, batch_by, shares):
    config = make_tiny("universal", nli, {"train.batch_by": batch_by, "train.batch_size": 100})
    dataset = skewed(899, 99)
    task = StanceTask.on(config, [dataset], Start.load(str(nli)))
    features = task.features(dataset)
    drawn = features["label"][np.concatenate(list(task.plan.batches(0, 100)))]
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), shares, atol=0.015)
    np.testing.assert_allclose(np.exp(features["log_prior"][0, :2]), shares, rtol=1e-5)


def test_the_kept_head_has_the_share_of_the_prior_that_scores_best(nli):
    dataset = skewed(899, 99)
    task = StanceTask.on(make_tiny("universal", nli), [dataset], Start.load(str(nli)))
    weights = task.first_weights()
    weights |= {name: np.zeros_like(weights[name]) for name in ("labels.kernel", "labels.bias")}
    weights["labels.bias"][1] = 0.6 * np.log(9)  # Every row is `con` until the share passes 0.6.
    kept, scores = task.scored(weights)
    added = kept["labels.bias"] - weights["labels.bias"]
    np.testing.assert_allclose(added, [*0.75 * np.log([3, 1 / 3]), 0, 0, 0, 0, 0], atol=1e-6)
    assert scores == task.score(kept) == {"d": pytest.approx(100 * 0.9 / 1.9)}


def test_the_prior_is_tuned_only_where_a_bias_can_hold_it(nli):
    with pytest.raises(stance_jax.StanceError, match="tune_prior needs"):
        StanceTask.from_config(make_tiny("mole", nli, {"task.tune_prior": True}), None)


@pytest.mark.parametrize(
    ("target", "hypothesis"),
    [
        ("a ban on short flights", "The author supports a ban on short flights."),
        ("Short flights should all be banned", "Short flights should all be banned"),
        ("", "I agree."),
    ],
)
def test_only_a_topic_is_put_into_a_sentence(target, hypothesis):
    assert fill(stance_jax.get_config("universal").task.target_template, target) == hypothesis


def test_datasets_are_drawn_by_the_square_root_of_their_size():
    pools = np.repeat([0, 1], [900, 100])
    plan = batches.BlendedPlan(pools, 100, seed=0)
    drawn = np.array(list(plan.batches(0, 100)))
    assert pools[drawn].mean() == pytest.approx(0.25, abs=0.015)
    np.testing.assert_array_equal(next(plan.batches(7, 8)), drawn[7])


def test_fit_discover_export_and_train_accept_the_run(run, nli, bert, posts, cli, tmp_path):
    assert (
        "no_training" in cli("fit", model=run, input=posts, workdir=tmp_path / "fit", minutes=0).out
    )
    assert (
        cli("discover", model=run, encoder=bert, input=posts, output=tmp_path / "d.csv").status == 0
    )
    assert {row["prediction"] for row in read_csv(tmp_path / "d.csv")} <= {
        "favor",
        "against",
        "none",
    }

    assert cli("export", model=run, output=tmp_path / "hf").status == 0
    theirs, names = transformers_probabilities(
        tmp_path / "hf", TEXTS, ["The author supports trams."] * 2
    )
    theirs = theirs[:, [names.index(f"sample_debates__{label}") for label in ("pro", "con")]]
    ours = as_matrix(
        stance_jax.load(run, max_length=32).predict(TEXTS, "trams", ["pro", "con"]), ["pro", "con"]
    )
    np.testing.assert_allclose(ours, theirs / theirs.sum(1, keepdims=True), atol=1e-5)

    again = StanceTask.from_config(make_tiny("universal", run, SEEN), None).first_weights()[
        "labels.kernel"
    ]
    np.testing.assert_array_equal(again[:, -5:], open_model(run).params["labels.kernel"][:, -5:])


def test_the_study_holds_a_dataset_out_and_gives_balancing_its_own_row(study, run):
    scores = {s["system"]: s for s in json.loads((study / "results.json").read_text())["scores"]}
    assert list(scores) == [
        "universal",
        "universal + balancing",
        "universal_averaged",
        "universal_averaged + balancing",
        "untrained",
        "untrained + balancing",
    ]
    assert "sample_news" not in json.loads((run / "run.json").read_text())["data"]
    assert (
        scores["universal"]["macro_f1"] == stance_jax.evaluate(run, "sample_news")["mean_macro_f1"]
    )


def test_a_same_side_run_can_start_from_the_nli_head(nli, tmp_path):
    changes = {"data.datasets": "same_side/sample_debates", "data.shots": 0}
    changes |= {"task.group_vectors": True, "task.label_prior": True, "train.learning_rate": 0.0}
    stance_jax.train(make_tiny("same_side_cross", nli, changes), tmp_path)
    ours, untrained = (
        as_matrix(stance_jax.load(name, max_length=32).compare(TEXTS, "No"), ["same", "different"])
        for name in (tmp_path, nli)
    )
    np.testing.assert_allclose(ours, untrained, atol=1e-5)


def test_an_averaged_run_lies_halfway_and_is_what_the_study_scored(study, run, nli, cli, tmp_path):
    assert cli("average", model=run, output=tmp_path / "half").status == 0
    first = StanceTask.from_config(make_tiny("universal", nli, SEEN), None).first_weights()
    half, last = (open_model(name).params for name in (tmp_path / "half", run))
    assert np.any(half["labels.kernel"] != last["labels.kernel"])
    first, half, last = map(lora.merged, (first, half, last))
    for name in first:
        np.testing.assert_allclose(half[name] - first[name], last[name] - half[name], atol=1e-6)
    scores = {s["system"]: s for s in json.loads((study / "results.json").read_text())["scores"]}
    (ours,) = stance_jax.evaluate(tmp_path / "half", "sample_news")["datasets"].values()
    assert ours["confusion"] == scores["universal_averaged"]["confusion"]
    assert_refused(cli("average", model=run, output=tmp_path / "half"), "exists already")
    assert_refused(
        cli("average", model=tmp_path / "half", output=tmp_path / "b"), "averaged already"
    )


def test_only_a_run_that_began_with_a_head_is_averaged(mole_run, nli, roberta, cli, tmp_path):
    stance_jax.train(make_tiny("universal", roberta, SEEN), tmp_path / "plain")
    causes = {mole_run: "cannot be", nli: "cannot be", tmp_path / "plain": "no NLI model"}
    for model, cause in causes.items():
        assert_refused(cli("average", model=model, output=tmp_path / "out"), cause)
    assert not (tmp_path / "out").exists()
