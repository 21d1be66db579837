import jax
import numpy as np
import pytest
import torch

from stance_jax.data.context import Author, Context, Earlier, Entity, Event
from stance_jax.data.posts import SAMPLE_FOLDER
from stance_jax.domain.records import Post
from stance_jax.grounding import dcf, graphs, links, par
from stance_jax.grounding.context_classifier import ContextArchitecture
from stance_jax.grounding.dcf import AUTHOR, ENTITY, EVENT, HUBS, ISSUE, POST
from stance_jax.grounding.tasks.par import consistency, echo_chamber
from stance_jax.models import params

WIDTH = 8
CONTEXT = Context(
    {"a": Author("A", page="A builds roads. It is large.")},
    {"e": Event("E", issue="Land use.")},
    {"dam (proposed)": Entity("Dam (proposed)", aliases="the wall")},
    {
        "a": [
            Earlier("2024-01-01T00:00:00Z", "damage", ""),
            Earlier("2024-01-02T00:00:00Z", "The Wall! https://t.co/x", "e"),
            Earlier("2024-01-03T00:00:00Z", "at the same time"),
            Earlier("2024-01-04T00:00:00Z", "afterwards"),
        ]
    },
)
POSTED = Post("Enough", "dam (proposed)", "", "@A", "E", "2024-01-03T00:00:00Z")


def test_a_graph_holds_nothing_later_and_has_dcfs_edges():
    graph = graphs.build(POSTED, CONTEXT, posts=3, page_sentences=5)
    assert graph.documents[AUTHOR] == ("A builds roads.", "It is large.")
    assert graph.documents[HUBS:] == [("damage",), ("The Wall!",), (), ("Enough",)]
    first, second, padding, post = range(2 * HUBS, 2 * HUBS + 4)

    def attended(node):
        return set(np.flatnonzero(graph.edges[node])) - {node}

    assert attended(AUTHOR) == {HUBS + AUTHOR, first, second, post}
    assert attended(EVENT) == {ISSUE, HUBS + EVENT, second, post}
    assert attended(ISSUE) == {EVENT, HUBS + ISSUE}
    assert attended(ENTITY) == {HUBS + ENTITY, second}
    assert attended(first) == attended(post) == {AUTHOR}
    assert attended(padding) == attended(HUBS + AUTHOR) == set()
    assert not any(graphs.build(POSTED._replace(time=""), CONTEXT, 3, 5).documents[HUBS:-1])


def test_a_link_that_is_to_be_predicted_is_not_in_the_graph():
    graph = graphs.build(POSTED, CONTEXT, 3, 5, is_authors=False)
    assert not (
        graph.edges[AUTHOR, POST] or graph.edges[POST, AUTHOR] or graph.members[AUTHOR, POST]
    )


def test_links_are_balanced_masked_and_held_out():
    context = Context.read(SAMPLE_FOLDER)
    drawn, seen = links.draw(context, 0)
    written = {(author, post.text) for author, own in context.posts.items() for post in own}
    for task, post in drawn["train"]:
        if task == "authorship" and post.label == links.LINKED:
            assert (post.author, post.text) in written
        if task == "entity":
            assert not graphs.build(post, seen, 0, 1).edges[ENTITY, POST]
    labels = [link.post.label for link in drawn["train"]]
    assert labels.count(links.LINKED) == labels.count(links.UNLINKED) > 50
    held_out = {link.post.text for link in drawn["test"] if link.task == "authorship"}
    assert held_out.isdisjoint(post.text for own in seen.posts.values() for post in own)


def features(posts, noise):
    graph = graphs.build(POSTED, CONTEXT, posts, 5)
    vectors = [
        np.random.default_rng(len(str(one)) if one else noise).normal(size=WIDTH)
        for one in graph.documents
    ]
    arrays = graph._asdict() | {"documents": np.float32(vectors), "task": np.int32(0)}
    return {name: array[None] for name, array in arrays.items()} | {"vectors": np.ones((1, 32))}


@pytest.mark.parametrize(
    "architecture", [dcf.LinkArchitecture(WIDTH), ContextArchitecture(WIDTH, WIDTH, 3, True, True)]
)
def test_padding_nodes_change_no_output(architecture):
    weights = params.initialise(architecture, 0, {})
    run = jax.jit(lambda given: params.bind(architecture, weights)(given))
    np.testing.assert_allclose(run(features(2, noise=0)), run(features(7, noise=1)), atol=1e-6)
    assert np.abs(run(features(2, 0)) - run(features(1, 0))).max() > 1e-3


def test_the_node_encoder_is_pytorchs_bidirectional_lstm():
    architecture, given = dcf.LinkArchitecture(WIDTH), features(4, 0)
    weights = params.initialise(architecture, 0, {})
    ours = jax.jit(lambda: params.bind(architecture, weights).dcf(given, None)[0])()[0]
    theirs = torch.nn.LSTM(WIDTH, WIDTH // 2, bias=False, bidirectional=True)
    for way, suffix in ("forward", ""), ("backward", "_reverse"):
        for part, name in ("input", "ih"), ("state", "hh"):
            kernel = torch.tensor(weights[f"dcf.{way}.{part}.kernel"].T)
            getattr(theirs, f"weight_{name}_l0{suffix}").data = kernel
    documents = given["documents"][0]
    for node, listed in (AUTHOR, documents[given["members"][0, AUTHOR]]), (POST, documents[-1:]):
        expected = theirs(torch.tensor(listed))[0].mean(0).detach()
        np.testing.assert_allclose(ours[node], expected, atol=1e-6)


def test_pars_layer_follows_its_equations():
    architecture = par.ParArchitecture(4, 3, 2, 5, 2, 5)
    w = params.initialise(architecture, 0, {})
    nodes = np.float32(np.random.default_rng(0).normal(size=(4, 3)))
    edges = np.array([[0, 1, 1, 2], [3, 3, 3, 0], [0, 0, 0, 1]])
    x = np.maximum(nodes @ w["project.kernel"], 0)
    for _ in range(2):
        update = x @ w["own.kernel"]
        update[3] += np.mean(x[[0, 1, 1]] @ w["relations.0.kernel"], axis=0)
        update[0] += x[2] @ w["relations.1.kernel"]
        gate = 1 / (1 + np.exp(-np.hstack([update, x]) @ w["gate.kernel"]))
        x = np.maximum(gate * np.tanh(update) + (1 - gate) * x, 0)
    ours = jax.jit(lambda graph: params.bind(architecture, w).embed(graph))
    np.testing.assert_allclose(ours(par.graph_arrays(nodes, edges)), x, atol=1e-6)


def test_pars_consistency_and_echo_chamber_losses():
    liberal, conservative = [0.6, 0.1, 0.1, 0.15, 0.05], [0.1, 0.5, 0.1, 0.1, 0.2]
    loss = jax.jit(consistency)(np.log([[liberal, conservative]]))
    assert loss == pytest.approx(-np.log(0.15) - np.log(0.2))
    head, tail, negatives = np.array([[1.0]]), np.array([[2.0]]), np.array([[[3.0], [0.0]]])
    expected = np.log1p(np.exp(-2)) + 0.1 * (np.log1p(np.exp(3)) + np.log(2))
    assert jax.jit(echo_chamber)(head, tail, negatives) == pytest.approx(expected)
