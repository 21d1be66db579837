"""Many devices, many processes, and runs that are cut short."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from etils.epath import backend, gpath

import stance_jax
from stance_jax import StanceError
from stance_jax.models import params
from stance_jax.runtime import checkpoint, files
from stance_jax.tasks.base import loss_weights
from stance_jax.training import loop, optimizer, run_folder, run_writer, step
from tests import tiny
from tests.helpers import assert_refused, free_port, logged, make_tiny, python

HERE = Path(__file__).parent
TWO_DATASETS = {"data.datasets": "sample_posts,sample_debates"}


def losses(run):
    return [line["loss"] for line in logged(run)]


def probabilities(run):
    return stance_jax.load(run).predict(["I love it"], "trams", ["pro", "con"])[0].probabilities


def assert_same_run(run, reference):
    assert jax.device_count() == 1
    np.testing.assert_allclose(losses(run), losses(reference), rtol=1e-5)
    assert probabilities(run) == pytest.approx(probabilities(reference), abs=1e-4)


def test_each_placement_on_eight_devices(arguments, two_dataset_run, tmp_path):
    result = python(HERE / "on_eight_devices.py", *arguments, cwd=tmp_path, JAX_NUM_CPU_DEVICES="8")
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout.splitlines()[-1])
    for placement in found["held"]:
        assert_same_run(tmp_path / placement, two_dataset_run)
    assert found["held"]["fsdp"] < found["held"]["data"] / 7
    assert found["held"]["tensor"] < found["held"]["data"] / 2.5
    assert found["devices_that_predict"] == 8


def test_two_processes_stop_together_resume_and_report_a_lost_peer(
    arguments, two_dataset_run, tmp_path
):
    program = tmp_path / "stance-jax"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{HERE / "one_of_two.py"}" "$@"\n')
    program.chmod(0o755)
    result = subprocess.run(
        [
            "bash",
            HERE.parents[1] / "launch/local.sh",
            "2",
            *arguments[1:],
            "--config.train.fsdp=True",
        ],
        cwd=tmp_path,
        env=os.environ | {"STANCE_JAX": str(program), "PORT": str(free_port())},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert result.stderr.count("Resuming whole at step 3") == 1, result.stderr
    assert result.stdout.count('"steps": 6') == 1, result.stderr
    assert_same_run(tmp_path / "whole", two_dataset_run)
    assert list(tmp_path.glob("whole/compiled/jit_whole_step*"))  # Where both hosts can read it.
    assert result.returncode != 0
    assert "error: Another host has failed" in result.stderr, result.stderr
    expected = probabilities(two_dataset_run / "checkpoints" / "4")
    assert probabilities(tmp_path / "broken") == pytest.approx(expected, abs=1e-4)


def test_a_run_that_is_killed_often_equals_an_unbroken_one(arguments, two_dataset_run, tmp_path):
    result = python(HERE / "killed_often.py", *arguments, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    attempts = json.loads(result.stdout.splitlines()[-1])
    assert attempts["during a save"] == {"status": -signal.SIGKILL, "saved": [2]}
    assert attempts["full disk"] == {"status": 1, "saved": [2]}
    assert "error: Saving a checkpoint" in result.stderr
    assert attempts["left alone"] == {"status": 0, "saved": [4, 6]}
    assert logged(tmp_path / "run") == logged(two_dataset_run)
    assert probabilities(tmp_path / "run") == probabilities(two_dataset_run)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_and_exits(
    arguments, two_dataset_run, cli, tmp_path, monkeypatch, number, status
):
    advance, before = loop.Loop._advance, signal.getsignal(number)

    def signalled(self, state, parts, size, step):
        if step == 3:
            signal.raise_signal(number)
        return advance(self, state, parts, size, step)

    monkeypatch.setattr(loop.Loop, "_advance", signalled)
    assert cli(*arguments, workdir=tmp_path).status == status
    assert checkpoint.locate(tmp_path).name == "3"
    assert signal.getsignal(number) == before
    assert cli(*arguments, workdir=tmp_path).status == 0
    assert logged(tmp_path) == logged(two_dataset_run)


def test_a_batch_in_parts_gives_the_whole_batchs_loss_and_gradient(tmp_path):
    still = {
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
        "num_hidden_layers": 1,
    }
    encoder, seen = tiny.save_model(tmp_path / "encoder", **still), []
    for parts in 1, 4:  # Of three examples, so one part is empty.
        changes = {"train.accumulate": parts, "train.batch_size": 3, "train.steps": 3}
        config = make_tiny("multitask_roberta", encoder, TWO_DATASETS | changes)
        task = stance_jax.StanceTask.from_config(config, None)
        state = step.start_state(task.first_weights(), step.Program.of(task))
        seen.append(optimizer.by_name(loop.Loop(task).run(state).optimizer))
    for name in "mu.labels.kernel", "mu.encoder.words.embedding":
        assert np.abs(seen[0][name]).max() > 1e-4
        np.testing.assert_allclose(seen[0][name], seen[1][name], atol=1e-6)


def test_the_step_lowers_for_a_tpu_and_remat_computes_layers_again(roberta):
    def lowered(remat):
        config = make_tiny(
            "mole", roberta, TWO_DATASETS | {"model.dtype": "bfloat16", "train.remat": remat}
        )
        task = stance_jax.StanceTask.from_config(config, None)
        program, like = step.Program.of(task), params.shapes(task.architecture)
        state = step.State(like, program.optimizer.fresh(like))
        turn = step.Turn(0, 1, 2, {}, loss_weights(config))
        inputs = next(task.batches(0)), turn, optimizer.Rates(0.1, 0.0, 1.0)
        traced = step.whole_step.trace(program, state, *inputs)
        return traced.lower(lowering_platforms=("tpu",)).as_text()

    plain, recomputed = lowered(False), lowered(True)
    assert "bf16" in plain
    assert recomputed.count("dot_general") > plain.count("dot_general")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--config.train.tensor_parallel=2"], "must divide the number of devices"),
        (["--process_count=2"], "--coordinator=HOST:PORT"),
        (["--coordinator=127.0.0.1:1", "--process_index=1"], "from 0 to N - 1"),
        (["--coordinator=127.0.0.1:1", "--detect_cluster"], "not both"),
    ],
)
def test_a_mistaken_placement_is_refused(arguments, cli, tmp_path, flags, words):
    assert_refused(cli(*arguments, *flags, workdir=tmp_path / "run"), words)
    assert not (tmp_path / "run").exists()


def test_a_bucket_gets_the_records_and_only_committed_steps_count(tmp_path, monkeypatch):
    """Orbax's own writes go round etils, to the real service, and are not tried."""

    class InFolder:
        def __getattr__(self, name):
            def call(path, *rest, **options):
                found = getattr(backend.os_backend, name)(
                    path.replace("gs:/", str(tmp_path)), *rest, **options
                )
                return (
                    [one.replace(str(tmp_path), "gs:/") for one in found]
                    if name == "glob"
                    else found
                )

            return call

    monkeypatch.setattr(gpath._GPath, "_backend", InFolder())
    folder, settings = files.location("gs://bucket/run"), stance_jax.get_config("mole").to_dict()
    assert str(files.absolute(folder)) == "gs://bucket/run"
    for first, last in (0, 3), (2, 4):
        with run_folder.claim(folder, settings, {}), run_writer.Logs(folder, first) as logs:
            for number in range(first + 1, last + 1):
                logs.add(number, {"loss": 1.0})
            logs.flush()
    assert [line["step"] for line in logged(tmp_path / "bucket/run")] == [1, 2, 3, 4]
    with pytest.raises(StanceError, match="seed was 0"):
        run_folder.require_same_run(folder, settings | {"seed": 1})

    for number in 2, 4:
        (tmp_path / f"bucket/run/checkpoints/{number}").mkdir(parents=True)
    (tmp_path / "bucket/run/checkpoints/2/commit_success.txt").touch()
    assert str(checkpoint.locate(folder)) == "gs://bucket/run/checkpoints/2"
