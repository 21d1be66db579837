"""The classifiers of Pujari et al.'s Tables 2 and 3, and a cross-encoder."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from stance_jax import checkpoint, files, metrics
from stance_jax.data import shots
from stance_jax.data.grounding import posts as posts_lib
from stance_jax.data.grounding.context import Context
from stance_jax.data.grounding.source import Source
from stance_jax.data.store import DataStore
from stance_jax.errors import StanceError
from stance_jax.inference.grounding import actors, features
from stance_jax.inference.grounding import model as model_lib
from stance_jax.inference.grounding.features import GRAPH_FAMILIES, Reader
from stance_jax.inference.grounding.vectors import FrozenEncoder
from stance_jax.inference.loading import step_of_task
from stance_jax.log import log
from stance_jax.models import params
from stance_jax.models.context_classifier import ContextArchitecture
from stance_jax.models.dcf import LinkArchitecture
from stance_jax.records import Dataset, Example, LabelSet, Post
from stance_jax.training import start
from stance_jax.training.course import Prepared
from stance_jax.training.grounding.course import FeatureCourse


def _pretrained_graph(config: ConfigDict, encoder: FrozenEncoder) -> tuple[params.Params, list]:
    """DCF's weights, and the scaling of the vectors on which they were trained."""
    step, manifest = step_of_task(config.context.dcf, "dcf_links", "context.dcf")
    if manifest["encoder_identity"] != encoder.identity:
        theirs = manifest["config"]
        raise StanceError(
            f"{config.context.dcf} was pre-trained on {theirs['model']['encoder']} at "
            f"{theirs['data']['max_length']} tokens. Match its model.encoder and data.max_length."
        )
    like = params.shapes(LinkArchitecture(**manifest["architecture"]))
    weights = checkpoint.restore(step, manifest, "params", like)
    return {n: w for n, w in weights.items() if n.startswith("dcf.")}, manifest["scaling"]


def _fresh_reader(
    config: ConfigDict, store: DataStore, context: Context, train: Sequence[Post]
) -> tuple[Reader, params.Params]:
    settings = config.context
    if settings.family == "dcf_frozen" and not settings.dcf:
        raise StanceError("dcf_frozen needs context.dcf: a run of --config=dcf_pretrain.")
    if settings.family == "dcf" and not settings.dcf:
        log.warning("DCF starts from random weights. Name a run of dcf_pretrain as context.dcf.")
    vectors = actors.vectors(settings.par, store) if settings.family == "par" else {}
    encoder = FrozenEncoder.load(config.model.encoder, config.data.max_length)
    if settings.family in GRAPH_FAMILIES and settings.dcf:
        given, scaling = _pretrained_graph(config, encoder)
    else:
        given, scaling = {}, features.scaling_of(encoder, train)
    return Reader(settings.to_dict(), context, encoder, scaling, vectors), given


def _on_frozen_vectors(
    config: ConfigDict, reader: Reader, given: params.Params, train: list[Post], dev: list[Post]
) -> Prepared:
    family, labels = config.context.family, posts_lib.LABELS[config.task.name]
    architecture = ContextArchitecture(
        reader.encoder.width,
        reader.author_width,
        len(labels),
        has_graph=family in GRAPH_FAMILIES,
        tunes_graph=family == "dcf",
    )

    def confusions(logits: np.ndarray) -> dict[str, np.ndarray]:
        predicted = [labels[i] for i in logits.argmax(1)]
        return {config.task.name: metrics.confusion([p.label for p in dev], predicted, labels)}

    gold = [labels.index(post.label) for post in train]
    course = FeatureCourse(
        config, architecture, reader.of_posts(train), gold, reader.of_posts(dev), confusions
    )
    return course.prepared(reader, given, {"actors": actors.to_stored(reader.actors)})


def _cross_encoder(
    config: ConfigDict, context: Context, train: list[Post], dev: list[Post], saved: Path | None
) -> Prepared:
    labels = posts_lib.LABELS[config.task.name]
    label_set = LabelSet(config.task.name, posts_lib.GROUNDING, labels, ("",) * len(labels))
    train_rows, dev_rows = (
        [Example(post.text, posts_lib.as_sentence(post, context), post.label) for post in posts]
        for posts in (train, dev)
    )
    return start.prepare_datasets(config, [Dataset(label_set, train_rows, dev_rows)], {}, saved)


def _report_undescribed(posts: Sequence[Post], context: Context, family: str) -> None:
    described: dict[str, Callable[[Post], str]] = {}
    if family == "bio":
        described = {"author has no bio": lambda post: context.author(post).bio}
    elif family not in ("none", "cross_encoder"):
        described = {
            "author has no page": lambda post: context.author(post).page,
            "event has no page": lambda post: context.event(post).page,
            "entity has no page": lambda post: context.entity(post).page,
        }
    for gap, description in described.items():
        if count := sum(not description(post) for post in posts):
            log.info(f"Rows whose {gap}, and is read by name: {count} of {len(posts)}.")


def prepare(config: ConfigDict, saved: Path | None) -> Prepared:
    data, store = config.data, DataStore(config.data.dir, config.data.manual_dir)
    source = Source.open(store, data.datasets, config.task.name)
    train = shots.draw(source.with_text("train"), data.shots, data.shots_seed, data.datasets)
    dev, context = source.with_text("dev", data.eval_limit), source.context(config.context.dir)
    if config.context.family not in GRAPH_FAMILIES:
        context = dataclasses.replace(context, posts={})  # The run would store them for nothing.

    reader = None
    if config.context.family == "cross_encoder":
        prepared = _cross_encoder(config, context, train, dev, saved)
    else:
        reader, given = (
            (model_lib.reader_of(saved, checkpoint.read_manifest(saved), context), {})
            if saved
            else _fresh_reader(config, store, context, train)
        )
        prepared = _on_frozen_vectors(config, reader, given, train, dev)
    model_lib.report_gaps(model_lib.gaps([*train, *dev], config.to_dict(), context, reader).sum(0))
    _report_undescribed([*train, *dev], context, config.context.family)
    name, stored = source.choice.name, context.to_dict()
    return dataclasses.replace(
        prepared,
        manifest={**prepared.manifest, "datasets": [name], "context": stored},
        fingerprints={
            name: store.fingerprint(source.choice),
            "the context": files.json_digest(stored),
        },
    )
