"""The adapters that ship in the wheel."""

import pytest

import stance_jax
from benchmarks.models import suite
from stance_jax import loading
from stance_jax.data import catalog
from stance_jax.domain.records import BUILT_IN_MODELS, DEFAULT_MODEL, split_names
from stance_jax.models import hub
from stance_jax.runtime import runs
from stance_jax.studies import paper
from tests.helpers import make_tiny

HELD_OUT = {*suite.ENGLISH, *suite.NEW_LANGUAGES}


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_an_adapter_is_small_pinned_and_from_its_recipe(name):
    run, recipe = runs.locate(name), stance_jax.get_config(name.replace("-", "_"))
    assert DEFAULT_MODEL in BUILT_IN_MODELS
    assert sum(path.stat().st_size for path in run.step.rglob("*")) < 10e6
    assert hub.is_pinned(run.manifest["base_model"])
    stored = run.manifest["config"]
    for part in "model", "task", "train":
        assert stored[part] == {key: recipe[part][key] for key in stored[part]}
    learnt = catalog.spelt_out(
        stored["data"]["datasets"], stored["data"].get("variant", "published")
    )
    assert learnt == catalog.spelt_out(recipe.data.datasets, recipe.data.variant)


@pytest.mark.parametrize(
    ("name", "restricted"),
    [("stance-large", set()), ("stance-base", set()), ("stance-multilingual", {"xstance"})],
)
def test_a_general_model_has_learnt_no_test_set_and_no_terms_that_its_card_omits(name, restricted):
    datasets = split_names(runs.locate(name).manifest["config"]["data"]["datasets"])
    learnt = {dataset.partition("/")[0] for dataset in datasets}
    assert not learnt & HELD_OUT
    assert not learnt & {"cofe", "farexstance"}
    if name != "stance-multilingual":
        assert not learnt & {"ans", *suite.LEARNT}
    assert {n for n in learnt if n == "scd" or "-NC" in catalog.SPECS[n].terms} == restricted


def test_universal_has_a_head_for_each_dataset_that_compares_with_the_paper():
    assert {*runs.locate("universal").manifest["datasets"]} >= {*paper.COMPARABLE}


def test_a_built_in_model_is_scored_on_those_of_its_datasets_that_are_at_hand(
    roberta, tmp_path, monkeypatch, capsys
):
    stance_jax.train(make_tiny("multitask_roberta", roberta, {"train.steps": 1}), tmp_path / "run")
    model = stance_jax.load(tmp_path / "run")
    model.task.dataset_names = ["sample_news", "argmin"]
    monkeypatch.chdir(tmp_path)  # The checkout may have a folder `raw`.
    monkeypatch.setattr(loading, "open_model", lambda *_, **__: model)
    assert list(stance_jax.evaluate("universal", data_dir=tmp_path)["datasets"]) == ["sample_news"]
    assert "Missing, and left out: argmin" in capsys.readouterr().err
    with pytest.raises(stance_jax.StanceError, match="argmin needs"):
        stance_jax.evaluate(tmp_path / "run", data_dir=tmp_path)


def test_a_recipes_name_as_a_model_is_corrected():
    with pytest.raises(stance_jax.StanceError, match="Did you mean 'stance-large'"):
        stance_jax.load("stance_large")


@pytest.mark.real_weights
def test_stance_base_tells_rivals_apart_and_leaves_other_topics_alone():
    model = stance_jax.load("stance-base", precision="float32")
    text = "Jones has been a disaster as mayor. I am voting for Smith."
    found = model.predict([text] * 3, ["Smith", "Jones", "nuclear power"])
    assert [one.label for one in found] == ["favor", "against", "none"]

    decisive = "We must build the tram, and I will vote for it gladly."
    filler = "The minutes of the last meeting were read out. " * 70
    (one,) = model.predict([filler + decisive], "the tram", long="windows")
    assert one.label == "favor"
    assert decisive in one.passage


def test_an_earlier_release_of_a_model_is_named_by_its_version():
    earlier = runs.locate("stance-large@0.2.0")
    assert earlier.in_words.startswith("stance-large@0.2.0, from MoritzLaurer/")
    old, new = (runs.locate(f"stance-multilingual{version}") for version in ("@0.2.0", ""))
    assert old.in_words.startswith(
        "stance-multilingual@0.2.0, from MoritzLaurer/mDeBERTa-v3-base-mn"
    )
    assert new.in_words.startswith(
        "stance-multilingual@0.3.0, from MoritzLaurer/mDeBERTa-v3-base-xn"
    )
    with pytest.raises(stance_jax.StanceError, match=r"universal@0\.3\.0"):
        runs.locate("universal@0.2.0")
