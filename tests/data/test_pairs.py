"""Same-side pairs, shots and NLI data."""

from collections import Counter

import pytest

from stance_jax import StanceError
from stance_jax.data import catalog, shots
from stance_jax.data.store import DataStore
from stance_jax.domain.records import SPLITS, Example
from tests.helpers import write_csv

READERS = catalog.SPECS["same_side/semeval2016t6"].readers


def rows(topic, **counts):
    return [
        Example(f"{label}{i} {topic}", topic, label)
        for label, n in counts.items()
        for i in range(n)
    ]


def test_the_authors_rule_on_a_small_case(capsys):
    base = rows("a", favor=3, against=2, none=2) + rows("b", favor=2)
    pairs = READERS["published"](dict.fromkeys(SPLITS, base))["train"]
    assert [pair[:3] for pair in pairs] == [
        ("against0 a", "against1 a", "same"),
        ("favor0 a", "favor2 a", "same"),
        ("favor0 b", "favor1 b", "same"),
        ("favor0 a", "against0 a", "different"),
        ("favor1 a", "against1 a", "different"),
    ]
    assert "one side only, so no different pair: 3" in capsys.readouterr().err


def test_in_sound_pairs_neither_a_text_nor_its_place_gives_the_label_away(capsys):
    test = rows("a", favor=4, against=4)
    base = {
        "train": rows("a", favor=90, against=45) + rows("b", favor=9),
        "dev": rows("c", favor=2, against=2),
        "test": test,
    }
    splits = READERS["sound"](base)
    assert splits == READERS["sound"](base)
    assert "skipped for fewer than two texts on a side: 1" in capsys.readouterr().err
    train = splits["train"]
    assert len(train) == 80
    assert all((pair.text[0] == pair.target[0]) == (pair.label == "same") for pair in train)
    uses = Counter((text, pair.label) for pair in train for text in pair[:2])
    assert set(uses.values()) == {1}
    assert all((text, "different") in uses for text, _ in uses)
    assert {text for text, _ in uses}.isdisjoint(example.text for example in test)
    assert 12 < sum(p.text.startswith("favor") for p in train if p.label == "different") < 28


def test_shots_are_seeded_and_nested():
    pool = rows("a", favor=50, against=50)
    assert shots.draw(pool, 10, 1, "a") == shots.draw(pool, 30, 1, "a")[:10]
    assert shots.draw(pool, 10, 1, "a") != shots.draw(pool, 10, 2, "a")
    assert shots.draw(pool, 0, 1, "a") == pool
    with pytest.raises(StanceError, match="is 101, but a has 100 training rows"):
        shots.draw(pool, 101, 1, "a")
    with pytest.raises(StanceError, match="Every training row taken from a has the label"):
        shots.draw(pool, 1, 1, "a")


@pytest.mark.parametrize("name", ["same_side", "same_side/vast", "same_side/arc/best"])
def test_unknown_pair_datasets_are_refused(name):
    with pytest.raises(StanceError, match="Unknown"):
        catalog.choose(name)


def test_multi_nli_comes_from_tfdss_own_builder(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    folder = tmp_path / "unpacked" / "multinli_1.0"
    folder.mkdir(parents=True)
    for part in "train", "dev_matched", "dev_mismatched":
        lines = ["header", *(f"{label}\t\t\t\t\tIt rains\t{part}" for label in ("neutral", "-"))]
        (folder / f"multinli_1.0_{part}.txt").write_text("\n".join(lines))
    manager = tfds.download.DownloadManager
    monkeypatch.setattr(manager, "download_and_extract", lambda self, url: str(folder.parent))
    store = DataStore(tmp_path / "data")
    (choice,) = store.prepare("multi_nli")
    assert store.read(choice, "dev") == [Example("It rains", "dev_matched", "neutral")]


def test_an_nli_table_must_name_its_labels(tmp_path):
    table = write_csv(tmp_path / "nli.csv", [{"premise": "a", "hypothesis": "b", "label": "0"}])
    with pytest.raises(StanceError, match="row 2, has the label '0'"):
        list(DataStore(tmp_path).prepare(str(table)))
