"""Which labelled rows share a fold."""

from stance_jax.domain.records import Example
from stance_jax.training.fitting.labelled import Labelled

LONG = "the council should finish the tram line to the harbour before it starts on any new road"
OTHER = "nobody on my street has asked for a tram and nobody here will ever ride on one of them"


def numbers(*texts):
    rows = [Example(text, "trams", "favor") for text in (*texts, *"abcdefghij")]
    return Labelled(rows, [], ["favor"]).texts[: len(texts)].tolist()


def test_retweets_and_near_copies_go_together():
    copies = f"RT @ana: {LONG[:70]}\u2026", f"{LONG} https://t.co/x", LONG.replace("road", "street")
    assert numbers(LONG, *copies, OTHER, f"@ben {OTHER.upper()}!") == [0, 0, 0, 0, 1, 1]
    assert numbers("Yes to trams", "rt @ana: yes to trams!", "No to trams") == [0, 0, 1]


def test_texts_from_one_template_are_still_told_apart():
    assert numbers(*(f"{LONG} {i}" for i in range(20))) == list(range(20))
