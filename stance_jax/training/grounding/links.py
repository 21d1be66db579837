"""DCF's pre-training: both link tasks at once, on the context's unlabelled posts."""

import dataclasses
import functools
from pathlib import Path

from ml_collections import ConfigDict

from stance_jax import checkpoint, files
from stance_jax.data import shots
from stance_jax.data.grounding import links
from stance_jax.data.grounding.context import Context
from stance_jax.data.grounding.source import Source
from stance_jax.data.store import DataStore
from stance_jax.inference.grounding import features
from stance_jax.inference.grounding.evaluation import link_confusions
from stance_jax.inference.grounding.model import reader_of
from stance_jax.inference.grounding.vectors import FrozenEncoder
from stance_jax.models.dcf import LinkArchitecture
from stance_jax.training.course import Prepared
from stance_jax.training.grounding.course import FeatureCourse


def _context(config: ConfigDict) -> Context:
    if config.context.dir:
        return Context.read(files.on_disk(config.context.dir))
    store = DataStore(config.data.dir, config.data.manual_dir)
    return Source.open(store, config.data.datasets, "sentiment").context()


def prepare(config: ConfigDict, saved: Path | None) -> Prepared:
    context = _context(config)
    drawn, seen = links.draw(context, config.context.pretraining_posts)
    train, dev = drawn["train"], shots.some(drawn["dev"], config.data.eval_limit)
    if saved:
        reader = reader_of(saved, checkpoint.read_manifest(saved), seen)
    else:
        encoder = FrozenEncoder.load(config.model.encoder, config.data.max_length)
        scaling = features.scaling_of(encoder, [link.post for link in train])
        reader = features.Reader(config.context.to_dict(), seen, encoder, scaling)
    course = FeatureCourse(
        config,
        LinkArchitecture(reader.encoder.width),
        reader.of_links(train),
        [links.LABELS.index(link.post.label) for link in train],
        reader.of_links(dev),
        functools.partial(link_confusions, dev),
    )
    stored = context.to_dict()
    prepared = course.prepared(reader, {}, {"context": stored})
    return dataclasses.replace(prepared, fingerprints={"the context": files.json_digest(stored)})
