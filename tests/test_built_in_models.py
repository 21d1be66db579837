"""The adapters that ship in the wheel."""

import pytest

import stance_jax
from benchmarks.models import suite
from stance_jax.data import catalog
from stance_jax.domain.records import BUILT_IN_MODELS, DEFAULT_MODEL, split_names
from stance_jax.models import hub
from stance_jax.runtime import runs

RESTRICTED = {"scd", *suite.ENGLISH, *suite.OTHER_LANGUAGES}


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_an_adapter_is_small_pinned_and_from_its_recipe(name):
    run, recipe = runs.locate(name), stance_jax.get_config(name.replace("-", "_"))
    assert DEFAULT_MODEL in BUILT_IN_MODELS
    assert sum(path.stat().st_size for path in run.step.rglob("*")) < 10e6
    assert hub.is_pinned(run.manifest["base_model"])
    stored = run.manifest["config"]
    for part in "model", "task", "train":
        assert stored[part] == {key: recipe[part][key] for key in stored[part]}
    assert stored["data"]["datasets"] == recipe.data.datasets
    for dataset in split_names(recipe.data.datasets):
        spec = catalog.SPECS[dataset.partition("/")[0]]
        assert spec.name not in RESTRICTED
        assert "-NC" not in spec.terms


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
