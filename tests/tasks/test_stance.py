"""MoLE's loss, against the paper's equations written out in NumPy."""

import jax
import numpy as np
import pytest
from scipy.special import softmax

from stance_jax import Dataset, Example
from stance_jax.data import catalog
from stance_jax.data.pipeline import Batch
from stance_jax.labels.wording import fill
from stance_jax.loading import open_model
from stance_jax.models import params
from stance_jax.tasks.stance import StanceTask
from tests.helpers import make_tiny, packed_batch

LABEL_SETS = [spec.label_set for spec in catalog.BENCHMARK]
EMERGENT = catalog.SPECS["emergent"].label_set


def build(name, encoder, changes=None):
    base = open_model(encoder).task
    config = make_tiny(name, encoder, changes)
    task = StanceTask(config, LABEL_SETS, base.architecture.encoder, base.tokenizer)
    architecture = task.architecture
    generator = np.random.default_rng(0)
    shapes = params.shapes(architecture)
    weights = {n: generator.normal(0, 0.4, s.shape).astype("f") for n, s in shapes.items()}
    packed, layout = packed_batch(base.encode(["It is so", "It is not so"], ["a claim"] * 2))
    features = task.features(Dataset(EMERGENT, [Example("", "", "observing")] * len(layout.slots)))
    return task, architecture, weights, Batch(packed, features, layout.is_real)


def test_loss_follows_the_paper(roberta):
    task, architecture, weights, batch = build("mole", roberta, {"task.mixture_weight": 0.3})
    assert (architecture.labels, architecture.domains, architecture.adversary_classes) == (
        48,
        4,
        16,
    )
    model = params.bind(architecture, weights)
    outputs, terms = model(batch.packed), task.loss(model, batch, None)

    own = [i for i, output in enumerate(task.labels.outputs) if output.dataset == "emergent"]
    probabilities = softmax(np.asarray(outputs.logits)[:, 0, own], axis=1)[:, 2]
    assert len(probabilities) == 5
    mixture = -np.log(probabilities.mean())
    expert = -np.log(probabilities[task.labels.domains.index("news")])
    adversary = -np.log(softmax(outputs.adversary_logits[0])[LABEL_SETS.index(EMERGENT)])
    assert terms["loss"][0] == pytest.approx(0.3 * mixture + 0.7 * expert + 0.01 * adversary, 1e-5)


def test_adversary_learns_while_the_global_branch_unlearns(roberta, monkeypatch):
    task, architecture, weights, batch = build("mole", roberta)

    def gradients():
        def adversary(w):
            return task.loss(params.bind(architecture, w), batch, None)["adversary"][0]

        return jax.jit(jax.grad(adversary))(weights)

    with_reversal = gradients()
    monkeypatch.setattr("stance_jax.models.mole.reverse_gradient", lambda x: x)
    for name, plain in gradients().items():
        sign = 1 if name.startswith("adversary") else -1
        np.testing.assert_allclose(with_reversal[name], sign * plain, atol=1e-6, err_msg=name)
    assert np.any(with_reversal["experts.4.pooler.kernel"])
    assert np.any(with_reversal["encoder.norm.scale"])
    assert not np.any(with_reversal["experts.0.pooler.kernel"])


def test_only_the_datasets_own_head_gets_a_gradient(roberta):
    task, architecture, weights, batch = build("multitask_roberta", roberta)

    def loss(weights):
        return task.loss(params.bind(architecture, weights), batch, None)["loss"][0]

    gradients = jax.jit(jax.grad(loss))(weights)
    assert np.flatnonzero(gradients["labels.bias"]).tolist() == task.labels.outputs_of(EMERGENT)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("mole", {"encoder", "experts", "labels", "adversary"}),
        ("mole_no_dann", {"encoder", "experts", "labels"}),
        ("mole_no_moe", {"encoder", "pooler", "labels"}),
    ],
)
def test_ablations_remove_their_parts(roberta, name, parts):
    weights = build(name, roberta)[2]
    assert {weight.split(".")[0] for weight in weights} == parts
    assert "labels.bias" not in weights


def test_grouped_labels_share_five_outputs(roberta):
    task = build("mole", roberta, {"task.grouped_labels": True})[0]
    assert len(task.labels.outputs) == 5
    names = [task.labels.outputs[i].name for i in task.labels.outputs_of(EMERGENT)]
    assert names == ["positive", "negative", "discuss"]


def test_a_template_leaves_other_braces_alone():
    assert fill("I like {target} {0}.", "{x} guns") == "I like {x} guns {0}."
    assert fill("I like {target}.", "") == ""
    assert fill("It is sarcastic.", "") == "It is sarcastic."
