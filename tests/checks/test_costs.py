import importlib.util
import json
import subprocess
from types import SimpleNamespace

import jax
import pytest
from jax.experimental import topologies

from stance_jax.checks import absent_devices, costs
from stance_jax.models import params
from tests import tiny
from tests.helpers import WITHOUT_NETWORK, assert_refused, make_tiny, python, tiny_flags

SETTINGS = {"data.datasets": "arc,wtwt", "train.batch_size": 16}  # Neither is at hand.
PROGRAM = """
%all-gather.1 = bf16[64,32]{1,0:T(8,128)(2,1)} all-gather(%x), channel_id=1
%sum = f32[64,32]{1,0} add(%all-gather.1, %all-gather.1), metadata={op_name="all-gather"}
%start = (f32[8]{0}, f32[64]{0}) all-gather-start(%y), dimensions={0}
%done = f32[64]{0} all-gather-done(%start)
ROOT %both = (f32[], pred[3]{0}, /*index=2*/s32[2,2]{1,0}) all-reduce(%a, %b, %c), to_apply=%add
"""


@pytest.fixture(scope="module")
def shapes_only(tmp_path_factory):
    folder = tiny.save_model(tmp_path_factory.mktemp("shapes"), num_hidden_layers=1)
    (folder / "model.safetensors").unlink()
    return folder


@pytest.fixture
def simulated(cli, shapes_only):
    def compile_step(changes):
        result = cli(
            "check", "--config=mole", *tiny_flags(shapes_only, SETTINGS | changes), simulate=8
        )
        assert result.status == 0, result.err
        return json.loads(result.out)

    return compile_step


def test_collectives_are_counted_once_and_not_where_they_are_mentioned():
    counts, sizes = costs.collectives(PROGRAM)
    assert counts == {"all-gather": 2, "all-reduce": 1}
    assert sizes == {"all-gather": 64 * 32 * 2 + 64 * 4, "all-reduce": 4 + 3 + 16}


def test_a_data_parallel_step_exchanges_its_gradients_and_nothing_else(simulated, shapes_only):
    found = simulated({})
    architecture = costs.task_of(make_tiny("mole", shapes_only, SETTINGS)).architecture
    weights = 4 * sum(leaf.size for leaf in params.shapes(architecture).values())
    assert (found["devices"], found["mesh"]) == (8, {"data": 8, "model": 1})
    assert [kind for kind, count in found["collectives"].items() if count] == ["all-reduce"]
    assert found["collective_bytes"]["all-reduce"] == pytest.approx(weights, rel=0.005)
    assert found["bytes_per_device"] > 3 * weights
    assert found["flops_per_device"] > 0


def test_tensor_parallelism_gathers_only_the_embeddings_once_for_each_part(simulated):
    found = simulated({"train.tensor_parallel": 4, "train.accumulate": 2})
    assert found["mesh"] == {"data": 2, "model": 4}
    assert (found["collectives"]["all-gather"], found["collectives"]["all-to-all"]) == (2, 0)


def test_libtpu_is_started_with_no_way_to_a_metadata_host(cli, shapes_only, monkeypatch):
    asked = []

    def in_this_process(command, input, env, **_):
        asked.append(env)
        answer = absent_devices._costs(absent_devices.ConfigDict(json.loads(input)), command[-1])
        return SimpleNamespace(returncode=0, stdout=json.dumps(answer))

    def topology(topology_name, platform):
        asked.append((topology_name, platform))
        return topologies.TopologyDescription(jax.devices())

    monkeypatch.setattr(absent_devices, "_has_libtpu", lambda: True)
    monkeypatch.setattr(absent_devices.subprocess, "run", in_this_process)
    monkeypatch.setattr(topologies, "get_topology_desc", topology)
    monkeypatch.setattr(costs, "of_step", lambda config, devices: {"devices": len(devices)})
    monkeypatch.delenv("TPU_SKIP_MDS_QUERY")
    assert json.loads(cli("check", config="mole", tpu="v5e:2x4").out) == {"devices": 1}
    wanted = {
        "TPU_SKIP_MDS_QUERY": "1",
        "TPU_ACCELERATOR_TYPE": "v5litepod-8",
        "JAX_PLATFORMS": "cpu",
    }
    assert asked[0].items() >= (wanted | {"TPU_WORKER_HOSTNAMES": "localhost"}).items()
    assert asked[1] == ("v5e:2x4", "tpu")


def test_the_tpu_compiler_gathers_nothing_in_a_data_parallel_step(shapes_only):
    if importlib.util.find_spec("libtpu") is None:
        pytest.skip("libtpu, the TPU compiler, is not installed: it comes with the tpu extra")
    if subprocess.run([*WITHOUT_NETWORK, "true"]).returncode:
        pytest.skip("libtpu is tried only in a namespace with no network")
    flags = ["--config=mole", *tiny_flags(shapes_only, SETTINGS), "--tpu=v5e:2x4"]
    result = python("-m", "stance_jax", "check", *flags, offline=True)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    assert (found["devices"], found["dtype"], found["collectives"]["all-gather"]) == (
        8,
        "bfloat16",
        0,
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--config=mole"], "--config with one of"),
        (["--simulate=8"], "--config with one of"),
        (["--config=mole", "--simulate=8", "--tpu=v5e:2x4"], "--config with one of"),
        (["--config.train.fsdp=True"], "--config is required"),
        (["--config=mole", "--tpu=v5e-8"], "like v5e:2x4"),
        (["--config=mole", "--tpu=v9:2x2"], "Unknown TPU generation"),
        (["--config=mole", "--tpu=v5e:2x4"], "TPU compiler is not installed"),
        (["--config=baselines", "--simulate=2"], "describes a study"),
    ],
)
def test_mistakes_get_one_message(cli, flags, words, monkeypatch):
    monkeypatch.setattr(absent_devices, "_has_libtpu", lambda: False)
    assert_refused(cli("check", *flags), words)


def test_loras_step_needs_under_half_the_memory_where_activations_are_most_of_it(tmp_path):
    encoder = tiny.save_model(tmp_path, num_hidden_layers=7)
    full, adapted = (
        costs.of_step(make_tiny("multitask_roberta", encoder, SETTINGS | more), jax.devices())
        for more in ({}, {"model.lora_rank": 2})
    )
    assert adapted["bytes_per_device"] < full["bytes_per_device"] / 2
