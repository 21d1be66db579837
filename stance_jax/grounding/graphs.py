"""The documents that stand for a post's context, and DCF's graph over them."""

import html
import re
from typing import NamedTuple

import numpy as np

from stance_jax.data.context import Author, Context, Entity, Event, key_of, mentions
from stance_jax.domain.records import Post
from stance_jax.grounding.dcf import AUTHOR, ENTITY, EVENT, HUBS, ISSUE

Document = tuple[str, ...]  # Its sentences. An empty one is padding.

_URL = re.compile(r"https?://\S+")
_SENTENCE_END = re.compile(r"(?<=[a-z\d)\"]{2}[.!?])\s*(?=[A-Z\"])|\n+")


class Graph(NamedTuple):
    """Nodes are the hubs and then the M documents: the hubs' pages, earlier posts, the post."""

    documents: list[Document]
    members: np.ndarray  # [HUBS, M] the documents that make up each hub
    edges: np.ndarray  # [N, N] whether the row's node attends to the column's
    is_node: np.ndarray  # [N] false for padding


def short(text: str) -> Document:
    return (cleaned,) if (cleaned := " ".join(_URL.sub("", html.unescape(text)).split())) else ()


def sentences(page: str, count: int) -> Document:
    return tuple(filter(None, map(str.strip, _SENTENCE_END.split(page, count))))[:count]


def inputs(post: Post, context: Context, family: str, page_sentences: int) -> list[Document]:
    """Author, event, post and entity. Where the family's description is missing, the name."""
    author, event, entity = context.author(post), context.event(post), context.entity(post)

    def described(one: Author | Event | Entity) -> Document:
        page = () if family in ("none", "bio") else sentences(one.page, page_sentences)
        return page or short(one.name)

    bio = short(author.bio) if family == "bio" else ()
    return [bio or described(author), described(event), short(post.text), described(entity)]


def build(
    post: Post, context: Context, posts: int, page_sentences: int, is_authors: bool = True
) -> Graph:
    """`is_authors` is false where the link from the author to the post is to be predicted."""
    earlier = context.before(post, posts)
    documents: list[Document] = [()] * (HUBS + posts + 1)
    documents[AUTHOR], documents[EVENT], documents[-1], documents[ENTITY] = inputs(
        post, context, "wikipedia", page_sentences
    )
    documents[ISSUE] = sentences(context.event(post).issue, page_sentences)
    places = np.arange(HUBS, HUBS + len(earlier))
    for place, one in zip(places, earlier, strict=True):
        documents[place] = short(one.text)
    is_document = np.array([bool(document) for document in documents])

    members = np.eye(HUBS, len(documents), dtype=bool)
    members[AUTHOR, places], members[AUTHOR, -1] = True, is_authors
    names_entity = mentions(context.entity(post)).search
    members[ENTITY] |= [bool(names_entity(" ".join(document))) for document in documents]
    members &= is_document

    is_node = np.concatenate([members.any(1), is_document])
    edges = np.zeros((len(is_node), len(is_node)), bool)
    edges[:HUBS, HUBS:] = members
    edges[2 * HUBS :, AUTHOR] = members[AUTHOR, HUBS:]  # Posts and their author, both ways.
    edges[HUBS + EVENT, EVENT] = edges[ISSUE, EVENT] = edges[EVENT, ISSUE] = True
    edges[EVENT, HUBS + places] = [
        bool(one.event) and one.event == key_of(post.event) for one in earlier
    ]
    edges[EVENT, -1] = True
    edges = edges & is_node & is_node[:, None] | np.eye(len(is_node), dtype=bool)
    return Graph(documents, members, edges, is_node)
