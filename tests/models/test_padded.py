"""The open model: `tokenize`, `apply`, `params` and `module`."""

import jax
import numpy as np
import pytest
import scipy.special
import transformers
from flax import nnx

import stance_jax
from tests import tiny
from tests.helpers import as_matrix

TEXTS, TARGETS = ["I love the new trams", "No", "It is an awful waste"], ["trams", "", "bike lanes"]


def test_a_padded_batch_gives_what_packed_rows_do(mole_run):
    model = stance_jax.load(mole_run)
    out = model.apply(model.params, batch := model.tokenize(TEXTS, TARGETS))
    assert out.logits.shape == (len(model.expert_names), 3, len(model.label_names))
    assert out.hidden.shape == (*batch["input_ids"].shape, 32)
    own = [i for i, name in enumerate(model.label_names) if name.startswith("sample_news__")]
    mixed = scipy.special.softmax(np.asarray(out.logits)[..., own], -1).mean(0)
    packed = model.predict(TEXTS, TARGETS, dataset="sample_news")
    np.testing.assert_allclose(mixed, as_matrix(packed, list(packed[0].probabilities)), atol=1e-5)

    one_by_one = jax.vmap(model.apply, (None, 0))(model.params, batch)
    np.testing.assert_allclose(one_by_one.logits.swapaxes(0, 1), out.logits, atol=1e-5)
    assert isinstance(model.module, nnx.Module)
    np.testing.assert_array_equal(model.module.labels.kernel[...], model.params["labels.kernel"])


@pytest.mark.parametrize("family", ["roberta", "bert"])
def test_tokens_outputs_and_the_gradient_by_embeddings_are_pytorchs(family, tmp_path):
    folder = tiny.save_model(tmp_path, family, tiny.NLI_LABELS)
    model, targets = stance_jax.load(folder), ["trams", "it", "bike lanes"]
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        TEXTS, targets, padding=True, return_tensors="pt"
    )
    batch = model.tokenize(TEXTS, targets)
    for name, expected in inputs.items():
        np.testing.assert_array_equal(batch[name], expected)

    embeddings = reference.get_input_embeddings()(inputs.pop("input_ids")).detach().requires_grad_()
    theirs = reference(inputs_embeds=embeddings, **inputs, output_hidden_states=True)
    theirs.logits[:, 2].sum().backward()
    del batch["input_ids"]

    def entailment(given):
        out = model.apply(model.params, batch | {"inputs_embeds": given})
        return out.logits[0, :, 2].sum(), out

    gradient, out = jax.jit(jax.grad(entailment, has_aux=True))(embeddings.detach().numpy())
    is_token = batch["attention_mask"] == 1
    assert np.abs(embeddings.grad.numpy()).max() > 1e-3
    np.testing.assert_allclose(gradient, embeddings.grad, atol=1e-5)
    np.testing.assert_allclose(out.logits[0], theirs.logits.detach(), atol=1e-5)
    np.testing.assert_allclose(
        out.hidden[is_token], theirs.hidden_states[-1].detach().numpy()[is_token], atol=1e-5
    )
