"""The TFDS builders: one class a dataset, made from its spec, with a config for each variant."""

import contextlib
import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils
from tensorflow_datasets.proto import tf_example_pb2

from stance_jax import files
from stance_jax.data.sources import Sources
from stance_jax.data.spec import FORMAT_VERSION, DatasetSpec
from stance_jax.errors import first_line
from stance_jax.records import Example

# Left alone, TFDS looks for metadata and community datasets in Google Cloud Storage.
gcs_utils._is_gcs_disabled = True
tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])


class StanceBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version(FORMAT_VERSION)
    SPEC: ClassVar[DatasetSpec]
    source_folder: Path | None = None

    def _info(self) -> Any:
        spec = self.SPEC
        groups = ", ".join(f"{label} ({group})" for label, group in spec.labels.items())
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"Stance data of the source group {spec.domain}. Labels: {groups}.",
            features=tfds.features.FeaturesDict(
                {
                    "index": np.int64,
                    "text": tfds.features.Text(),
                    "target": tfds.features.Text(),
                    "topic": tfds.features.Text(),
                    "label": tfds.features.ClassLabel(names=list(spec.labels)),
                }
            ),
            homepage=spec.homepage,
            citation=spec.citation,
            license=spec.terms,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator]:
        spec = self.SPEC
        sources = Sources(
            spec.name,
            self.source_folder,
            Path(dl_manager.download_dir) / "sources",
            spec.downloads,
            dl_manager.download,
            f"It comes from <{spec.homepage}>. {spec.instructions}".strip(),
        )
        try:
            splits = spec.readers[self.builder_config.name](sources)
        except (csv.Error, AttributeError, LookupError, TypeError, ValueError) as error:
            fault = f"is cut short or not in the expected format ({first_line(error)})"
            raise sources.damaged(sources.last_read, fault) from error
        for split, examples in splits.items():
            if not examples:
                raise sources.damaged(
                    self.source_folder or sources.last_read, f"gives no {split} rows"
                )
        self.fingerprint = files.json_digest(splits)
        return {split: self._generate_examples(examples) for split, examples in splits.items()}

    def _generate_examples(self, examples: list[Example]) -> Iterator[tuple[int, dict]]:
        for index, example in enumerate(examples):
            yield index, {"index": index, **example._asdict()}


def build(
    spec: DatasetSpec, variant: str, source_folder: Path | None, root: Path
) -> tuple[Path, str]:
    """Writes the dataset below `root`. Returns its folder and a fingerprint of its rows."""
    members = {
        "__module__": __name__,
        "name": spec.name,
        "SPEC": spec,
        "BUILDER_CONFIGS": [tfds.core.BuilderConfig(name=name) for name in spec.readers],
        "source_folder": source_folder,
    }
    with tfds.core.registered.skip_registration():
        builder_class = type(spec.name, (StanceBuilder,), members)
    # ArrayRecord is the one format that is written and read without TensorFlow.
    builder = builder_class(data_dir=root, config=variant, file_format="array_record")
    tfds.disable_progress_bar()
    with contextlib.redirect_stdout(io.StringIO()):  # Standard output is for results.
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    return Path(builder.data_dir), builder.fingerprint


def read(folder: Path, split: str) -> list[Example]:
    builder = tfds.builder_from_directory(folder)
    labels = builder.info.features["label"].names
    # Parsed here: TFDS's own decoding, feature by feature, is slow.
    source = builder.as_data_source(
        split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES
    )
    examples = [Example("")] * len(source)
    for record in source.__getitems__(range(len(source))):
        fields = tf_example_pb2.Example.FromString(record).features.feature
        examples[fields["index"].int64_list.value[0]] = Example(
            fields["text"].bytes_list.value[0].decode(),
            fields["target"].bytes_list.value[0].decode(),
            labels[fields["label"].int64_list.value[0]],
            fields["topic"].bytes_list.value[0].decode(),
        )
    return examples
