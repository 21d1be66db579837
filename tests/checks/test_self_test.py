import json

import jax
import pytest

from stance_jax.checks import self_test
from stance_jax.models.encoders import attention
from tests.helpers import assert_refused


@pytest.fixture
def retraced():
    jax.clear_caches()
    yield
    jax.clear_caches()


def test_a_sound_host_passes_and_is_described(cli):
    result = cli("check")
    report = json.loads(result.out)
    assert (result.status, report["faults"], report["checkpoint_restored"]) == (0, [], True)
    assert (report["versions"]["jax"], report["devices"]) == (jax.__version__, {"cpu": 1})
    assert report["attention"] == "plain, not cuDNN's: it is for NVIDIA GPUs"


def test_bfloat16_passes_with_room_to_spare():
    errors = self_test.run("bfloat16")["relative_error"]
    assert 1e-4 < errors["gradient"] < errors["allowed"] / 2


def test_a_kernel_that_ignores_its_mask_fails_even_in_bfloat16(cli, monkeypatch, retraced):
    fused = jax.nn.dot_product_attention
    monkeypatch.setattr(self_test.sharding, "compute_dtype", lambda requested: "bfloat16")
    monkeypatch.setattr(attention, "fused_kernel", lambda _, dtype: dtype == "bfloat16" and "xla")
    monkeypatch.setattr(jax.nn, "dot_product_attention", lambda q, k, v, **_: fused(q, k, v))
    result = cli("check")
    assert_refused(result, "gradient is not that of plain float32")
    assert json.loads(result.out)["faults"]
