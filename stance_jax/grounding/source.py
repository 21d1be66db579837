"""Opens what `data.datasets` and `context.dir` name for a grounding task."""

import functools
from dataclasses import dataclass

from stance_jax.data import catalog, posts, shots
from stance_jax.data.catalog import Choice
from stance_jax.data.context import Context
from stance_jax.data.store import DataStore
from stance_jax.domain.records import Post
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log


@dataclass(frozen=True)
class Source:
    store: DataStore
    choice: Choice
    task: str

    @classmethod
    def open(cls, store: DataStore, name: str, task: str) -> "Source":
        wanted = "explanation" if task == "vague_text" else "entity"
        of_table = functools.partial(posts.spec_of_table, task=task)
        choices = catalog.choose(name, of_table)
        if len(choices) != 1 or choices[0].spec.target_kind != wanted:
            ours = (
                "sample_vague_text"
                if task == "vague_text"
                else "target_sentiment, sample_grounding"
            )
            raise StanceError(f"{task} cannot use {name!r}. Name one dataset: {ours} or a table.")
        (choice,) = store.prepare(name, of_table)
        return cls(store, choice, task)

    def every_row(self, split: str) -> list[Post]:
        return posts.for_task(self.store.read(self.choice, split), self.task)

    def with_text(self, split: str, limit: int = 0) -> list[Post]:
        stored = self.store.read(self.choice, split)
        rows = posts.for_task(stored, self.task)
        if len(rows) < len(stored):
            log.warning(
                f"{split} rows left out for having no sentiment: {len(stored) - len(rows)}."
            )
        kept = [post for post in rows if post.text.strip()]
        if not rows:
            raise StanceError(f"No {split} row of {self.choice.name} has a sentiment. Add some.")
        if not kept:
            raise StanceError(
                f"No {split} row of {self.choice.name} has a text. docs/grounding.md says how to "
                "add the tweets."
            )
        if missing := len(rows) - len(kept):
            log.warning(f"{split} rows left out for having no text: {missing} of {len(rows)}.")
        return shots.some(kept, limit)

    def context(self, folder: str = "") -> Context:
        """The named tables, or else those that come with the dataset."""
        if folder:
            return Context.read(files.on_disk(folder))
        if self.choice.spec in posts.SAMPLES:
            return Context.read(posts.SAMPLE_FOLDER)
        return (
            Context.read(self.store.extras(self.choice)) if self.choice.spec.extras else Context()
        )
