import json

import numpy as np
import pytest

from stance_jax import StanceError
from stance_jax.data import catalog
from stance_jax.domain.records import GROUPS
from stance_jax.labels import mapping, meanings, name_vectors
from stance_jax.labels.readout import Readout
from stance_jax.labels.space import Output
from tests.helpers import assert_refused

GROUP_OUTPUTS = [Output("x", f"some {group}", group) for group in GROUPS]
VECTORS = "4 2\nagree 1 0\nrefute -1 0.1\nargument 0 1\nfor 1 -0.8\nagainst -1 -0.8\n"


def no_vectors(names):
    pytest.fail(f"Vectors were asked for: {names}")


def by_group(dataset, method):
    assigned = mapping.assign(GROUP_OUTPUTS, catalog.SPECS[dataset].labels, method, no_vectors)
    return {label: [GROUPS[i] for i in indices] for label, indices in assigned.items()}


@pytest.fixture
def vector_file(tmp_path):
    (tmp_path / "words.vec").write_text(VECTORS)
    return tmp_path / "words.vec"


def test_weak_mapping_walks_the_neighbours_of_table_4():
    assert by_group("ibmcs", "weak") == {
        "pro": ["positive", "other", "neutral"],
        "con": ["negative", "discuss"],
    }
    assert by_group("emergent", "weak")["observing"] == ["discuss", "other", "neutral"]


def test_hard_mapping_keeps_only_the_datasets_own_groups():
    assert by_group("ibmcs", "hard") == {"pro": ["positive"], "con": ["negative"]}


def test_soft_mapping_goes_by_the_names_alone(vector_file):
    # The groups are crossed on purpose: soft mapping must not read them.
    outputs = [Output("x", "agree", "negative"), Output("x", "refute", "positive")]
    labels, vectors = catalog.SPECS["argmin"].labels, name_vectors.from_file(vector_file)
    assert mapping.assign(outputs, labels, "soft", vectors) == {
        "argument for": [0],
        "argument against": [1],
    }
    assert mapping.assign(outputs, labels, "weak", vectors) == {
        "argument for": [1],
        "argument against": [0],
    }


def test_the_single_best_trained_label_decides_as_in_the_paper():
    readout = Readout.in_one_pass("{target}", range(3), {"pro": [0, 1], "con": [2], "none": []})
    probabilities = readout.probabilities(np.log([[[0.3, 0.3, 0.4]]]))
    np.testing.assert_allclose(probabilities, [[3 / 7, 4 / 7, 0]])
    assert readout.decide(probabilities) == ["con"]


@pytest.mark.parametrize("content", [VECTORS, VECTORS[4:], VECTORS[4:].replace(" ", "\t")])
def test_fasttext_glove_and_sswe_files_are_read(vector_file, content):
    vector_file.write_text(content)
    vectors = name_vectors.from_file(vector_file)
    np.testing.assert_allclose(vectors(["agree", "argument for"]), [[1, 0], [0.5, 0.1]], atol=1e-6)
    with pytest.raises(StanceError, match="no vector for query"):
        vectors(["query"])


def test_label_names_mean_what_table_3_says():
    pairs = [pair for spec in catalog.BENCHMARK for pair in spec.labels.items()]
    assert len(pairs) == 48
    # The paper puts "comment" in two groups.
    assert [p for p in pairs if meanings.group_of(p[0]) != p[1]] == [("comment", "other")]


@pytest.mark.parametrize("method", mapping.METHODS)
def test_evaluate_maps_only_unseen_datasets(two_dataset_run, bert, cli, tmp_path, method):
    flags = {"datasets": "sample_posts,sample_news", "mapping": method, "label_vectors": bert}
    result = cli("evaluate", model=two_dataset_run, output=tmp_path / "new/scores.json", **flags)
    scores = json.loads((tmp_path / "new/scores.json").read_text())
    seen, unseen = scores["datasets"].values()
    assert (seen["mapping"], unseen["mapping"]) == ("none", method)
    assert f"sample_news, by {method} mapping" in result.err
    assert scores["mean_macro_f1"] == pytest.approx((seen["macro_f1"] + unseen["macro_f1"]) / 2)
    assert (
        {label: sum(row.values()) for label, row in unseen["confusion"].items()}
        == {label: row["support"] for label, row in unseen["labels"].items()}
        == {"agree": 6, "disagree": 6, "discuss": 6}
    )
    low, high = unseen["macro_f1_interval"]
    assert low <= unseen["macro_f1"] <= high


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ({"mapping": "firm"}, "Unknown mapping"),
        ({"split": "valid"}, "Unknown split"),
        ({"datasets": "vast/best"}, "Unknown variant"),
        ({"label_vectors": "absent.vec"}, "no vector file"),
        ({"output": "scores.csv"}, ".json"),
    ],
)
def test_evaluate_refuses_mistakes(two_dataset_run, cli, flags, word):
    assert_refused(cli("evaluate", model=two_dataset_run, **flags), word)
