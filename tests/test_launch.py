import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

LAUNCH = Path(__file__).parents[1] / "launch"
FLAGS = ["--config=mole", "--workdir=my runs/a$b"]


def dry_run(script, *arguments):
    command = ["bash", LAUNCH / script, "--dry-run", *arguments]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [shlex.split(line) for line in printed.splitlines()]


def value(command, flag):
    (found,) = [word.partition("=")[2] for word in command if word.startswith(f"{flag}=")]
    return found


def test_shellcheck():
    if not shutil.which("shellcheck"):
        pytest.skip("shellcheck is not installed")
    subprocess.run(["shellcheck", "-x", *LAUNCH.glob("*.sh")], cwd=LAUNCH.parent, check=True)


def test_one_gpu_host():
    assert dry_run("gpu.sh", "train", *FLAGS)[-1][-4:] == ["stance-jax", "train", *FLAGS]


def test_local_processes_meet_on_loopback():
    commands = dry_run("local.sh", "3", *FLAGS)
    assert [value(command, "--process_index") for command in commands] == ["0", "1", "2"]
    assert {value(command, "--coordinator") for command in commands} == {"127.0.0.1:8476"}


def test_flags_reach_a_pods_workers_and_a_slurm_job_intact():
    install, train = dry_run("tpu.sh", "pod", "zone", "https://example.org/repo", *FLAGS)
    assert "stance_jax[tpu] @ git+https://example.org/repo" in shlex.split(
        value(install, "--command")
    )
    (job,) = dry_run("slurm.sh", "train", "2", "4", *FLAGS)
    for remote in value(train, "--command").partition(" >> ")[0], value(job, "--wrap"):
        assert shlex.split(remote)[-4:] == ["train", "--detect_cluster", *FLAGS]


def test_a_study_is_an_array_and_a_job_that_gathers_it():
    array, gather = dry_run("slurm.sh", "study", "4", "1", *FLAGS)
    assert value(array, "--array") == "0-3"
    assert value(array, "--wrap") == value(gather, "--wrap") + " --share=$SLURM_ARRAY_TASK_ID/4"
    assert value(gather, "--dependency").startswith("afterany:")


def test_a_gguf_file_goes_to_llama_cpp_on_loopback():
    (command,) = dry_run("llm_server.sh", "m.gguf", "9000")
    assert command[:7] == [
        "llama-server",
        "--model",
        "m.gguf",
        "--host",
        "127.0.0.1",
        "--port",
        "9000",
    ]
