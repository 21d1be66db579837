"""Natural language inference data: TFDS's MultiNLI, or a user's table."""

import dataclasses
from pathlib import Path

from stance_jax.data.sources import MissingData, Sources
from stance_jax.data.spec import DatasetSpec, Splits
from stance_jax.domain.records import NEGATIVE, NEUTRAL, NLI, POSITIVE, Example, label_key
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError, first_line
from stance_jax.runtime.log import log
from stance_jax.tables import NO_FLAGS, Table, spelling

_LABELS = {"entailment": POSITIVE, "neutral": NEUTRAL, "contradiction": NEGATIVE}
COLUMNS = ["premise", "hypothesis", "label"]
_MULTI_NLI_SPLITS = {"train": "train", "dev": "validation_matched", "test": "validation_mismatched"}
_DEV_EVERY = 10


def _read_multi_nli(sources: Sources) -> Splits:
    import tensorflow_datasets as tfds
    from tensorflow_datasets.text.multi_nli import MultiNLI

    builder = MultiNLI(data_dir=sources.scratch, file_format="array_record")
    settings = tfds.download.DownloadConfig(try_download_gcs=False, manual_dir=sources.folder)
    try:
        builder.download_and_prepare(download_config=settings)
    except Exception as error:  # TFDS passes on the errors of several HTTP libraries.
        raise MissingData(
            f"TFDS could not build multi_nli ({first_line(error)}). Put multinli_1.0.zip in "
            "DIR/multi_nli/ and pass DIR as the manual_dir, or train on a table."
        ) from error
    names = builder.info.features["label"].names
    return {
        ours: [
            Example(row["premise"].decode(), row["hypothesis"].decode(), names[row["label"]])
            for row in builder.as_data_source(theirs)
        ]
        for ours, theirs in _MULTI_NLI_SPLITS.items()
    }


MULTI_NLI = DatasetSpec(
    name="multi_nli",
    domain=NLI,
    labels=_LABELS,
    target_kind="hypothesis",
    context_kind="premise",
    read=_read_multi_nli,
    citation="Williams, Nangia and Bowman (2018), the MultiNLI corpus.",
    terms="See its homepage.",
    homepage="https://www.nyu.edu/projects/bowman/multinli/",
)


def _read_table(path: Path) -> Splits:
    """Every tenth premise is held out, and serves as both dev and test."""
    table = Table(path, COLUMNS, NO_FLAGS)
    readers = [table.text_reader(column) for column in COLUMNS]
    premises: dict[str, int] = {}
    splits: Splits = {"train": [], "dev": []}
    for row in table.rows():
        premise, hypothesis, label = (read(row) for read in readers)
        # A dash is the corpora's mark for annotators who disagreed.
        if label_key(label) in ("", "-") or spelling.is_missing(label):
            continue
        if label_key(label) not in _LABELS:
            raise StanceError(
                f"{path}, row {row.number}, has the label {label!r}. Write one of "
                f"{', '.join(_LABELS)}: corpora number them in different orders."
            )
        is_dev = premises.setdefault(premise, len(premises)) % _DEV_EVERY == _DEV_EVERY - 1
        splits["dev" if is_dev else "train"].append(Example(premise, hypothesis, label_key(label)))
    if unlabelled := table.row_count - sum(map(len, splits.values())):
        log.info(f"Rows of {path} left out for having no label: {unlabelled}.")
    return splits | {"test": splits["dev"]}


def spec_of_table(path: str) -> DatasetSpec:
    return dataclasses.replace(
        MULTI_NLI,
        name=path,
        read=_read_table,
        base=files.on_disk(path),
        citation="",
        homepage="",
    )
