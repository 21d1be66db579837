"""DCF's pre-training: both link tasks at once, on the context's unlabelled posts."""

import numpy as np
from ml_collections import ConfigDict

from stance_jax.data import shots
from stance_jax.data.context import Context
from stance_jax.data.store import DataStore
from stance_jax.grounding import features, links
from stance_jax.grounding.dcf import LinkArchitecture
from stance_jax.grounding.evaluation import link_confusions
from stance_jax.grounding.model import reader_of
from stance_jax.grounding.source import Source
from stance_jax.grounding.tasks.frozen import FrozenVectorTask
from stance_jax.grounding.vectors import FrozenEncoder
from stance_jax.runtime import files, keys
from stance_jax.runtime.runs import Run


def _context(config: ConfigDict) -> Context:
    if config.context.dir:
        return Context.read(files.on_disk(config.context.dir))
    store = DataStore.of(config)
    return Source.open(store, config.data.datasets, "sentiment").context()


class LinkTask(FrozenVectorTask):
    def __init__(self, config: ConfigDict, saved: Run | None):
        super().__init__(config)
        context = _context(config)
        drawn, seen = links.draw(context, config.context.pretraining_posts)
        train, self._asked = drawn["train"], shots.some(drawn["dev"], keys.dev_limit(config.data))
        if saved:
            reader = reader_of(saved, seen)
        else:
            encoder = FrozenEncoder.load(config.model.encoder, config.data.max_length)
            scaling = features.scaling_of(encoder, [link.post for link in train])
            reader = features.Reader(config.context.to_dict(), seen, encoder, scaling)
        self.architecture, self.given = LinkArchitecture(reader.encoder.width), {}
        self.described = {"context": context.to_dict()}
        self.fingerprints = {"the context": files.json_digest(self.described["context"])}
        gold = [links.LABELS.index(link.post.label) for link in train]
        self.use(reader, reader.of_links(train), gold, reader.of_links(self._asked))

    @classmethod
    def from_config(cls, config: ConfigDict, saved: Run | None) -> "LinkTask":
        return cls(config, saved)

    def confusions(self, dev_logits: np.ndarray) -> dict[str, np.ndarray]:
        return link_confusions(self._asked, dev_logits)
