import itertools
import os
import shlex
import shutil
import socket
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import filelock
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

LAUNCH = Path(__file__).parents[1] / "launch"
FLAGS = ["--config=mole", "--workdir=my runs/a$b"]


def dry_run(script, *arguments):
    command = ["bash", LAUNCH / script, "--dry-run", *arguments]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [shlex.split(line) for line in printed.splitlines()]


def value(command, flag):
    (found,) = [word.partition("=")[2] for word in command if word.startswith(f"{flag}=")]
    return found


def test_the_benchmarks_folds_hold_out_each_dataset_once_and_scoring_is_not_repeated(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/mole.json").touch()
    commands = dry_run("benchmark.sh", "raw", str(tmp_path), "universal", "mole", "folds")
    flags = [dict(word.split("=", 1) for word in one if "=" in word) for one in commands]
    outputs = [Path(one["--output"]).stem for one in flags if "--output" in one]
    assert outputs[:4] == ["universal", "mole_hard", "mole_weak", "mole_soft"]
    seen = {one["--workdir"]: one["--config.data.datasets"].split(",") for one in flags[-6:-3]}
    scored = {one["--model"]: one["--datasets"].split(",") for one in flags[-3:]}
    for fold, datasets in scored.items():
        assert len({*seen[fold]}) == 10 and {*seen[fold]}.isdisjoint(datasets)
    assert sorted(itertools.chain(*scored.values())) == sorted(flags[0]["--datasets"].split(","))


def test_the_benchmark_stops_at_a_run_that_fails_beside_others(tmp_path):
    program = tmp_path / "program"
    program.write_text(f'#!/bin/sh\necho "$1" >> "{tmp_path}/calls"\n[ "${{3##*/}}" != 1 ]\n')
    program.chmod(0o755)
    command = ["bash", LAUNCH / "benchmark.sh", "raw", tmp_path, "folds"]
    ended = subprocess.run(command, env=os.environ | {"AT_ONCE": "1", "STANCE_JAX": str(program)})
    assert ended.returncode == 1
    assert (tmp_path / "calls").read_text().split() == ["train"] * 3


def test_shellcheck():
    if not shutil.which("shellcheck"):
        pytest.skip("shellcheck is not on the PATH; launch/test.sh installs it")
    subprocess.run(
        ["shellcheck", "-x", ".ci/run", *LAUNCH.glob("*.sh")], cwd=LAUNCH.parent, check=True
    )


def test_one_gpu_host():
    assert dry_run("gpu.sh", "train", *FLAGS)[-1][-4:] == ["stance-jax", "train", *FLAGS]


def test_local_processes_meet_on_loopback():
    commands = dry_run("local.sh", "3", *FLAGS)
    assert [value(command, "--process_index") for command in commands] == ["0", "1", "2"]
    assert {value(command, "--coordinator") for command in commands} == {"127.0.0.1:8476"}


def test_flags_reach_a_pods_workers_and_a_slurm_job_intact():
    _, train = dry_run("tpu.sh", "pod", "zone", "https://example.org/repo", *FLAGS)
    (job,) = dry_run("slurm.sh", "train", "2", "4", *FLAGS)
    for remote in value(train, "--command").partition(" >> ")[0], value(job, "--wrap"):
        assert shlex.split(remote)[-4:] == ["train", "--detect_cluster", *FLAGS]


@pytest.mark.parametrize("kind", ["train", "study", "predict"])
def test_a_slurm_task_gets_its_cores_and_must_use_its_gpu(kind, monkeypatch):
    monkeypatch.setenv("CPUS", "12")
    for job in dry_run("slurm.sh", kind, "2", "1", *FLAGS):
        task = shlex.split(value(job, "--wrap"))
        launcher = task[: task.index("stance-jax")]
        assert value(job, "--cpus-per-task") == value(launcher, "--cpus-per-task") == "12"
        assert value(launcher, "JAX_PLATFORMS") == "cuda"


MOCKS = {
    "gcloud": 'bash -c "${8#--command=}"',
    "python3.13": "exit 127",
    "python3.12": '[ "$1" = -c ] || { mkdir -p "$3/bin" && cp "$(command -v pip)" "$3/bin"; }',
    "pip": 'echo "$*" >> pip.log',
    "nohup": "true",
}


def test_a_worker_finds_a_python_and_always_gets_the_new_code(tmp_path):
    for name, body in MOCKS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def launch(python=""):
        settings = {"PATH": f"{tmp_path}:/usr/bin:/bin", "PYTHON": python}
        command = ["bash", LAUNCH / "tpu.sh", "pod", "zone", "file:///repo", *FLAGS]
        return subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)

    assert "no Python of 3.11 or later" in launch("python3.13").stderr
    assert launch().returncode == 0
    last = (tmp_path / "pip.log").read_text().splitlines()[-1]
    assert last.endswith("--force-reinstall --no-deps stance_jax[tpu] @ git+file:///repo")
    with filelock.FileLock(tmp_path / "stance.lock"):
        assert "a run is under way" in launch().stderr


@pytest.mark.parametrize("kind", ["study", "predict"])
def test_shares_are_an_array_and_a_job_that_gathers_them(kind):
    array, gather = dry_run("slurm.sh", kind, "4", "1", *FLAGS)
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


@pytest.fixture
def with_llm(tmp_path):
    """Runs the script with shell lines in place of the server and of our own program."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    (tmp_path / "my model.gguf").touch()

    def run(server, program, model="my model.gguf"):
        for name, line in {"llama-server": server, "stance-jax": program}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
            (tmp_path / name).chmod(0o755)
        command = ["bash", LAUNCH / "with_llm.sh", model, "predict", "--target=a b"]
        env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PORT": str(port)}
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    return run, port


def test_one_command_starts_a_server_labels_with_it_and_stops_it(with_llm):
    run, port = with_llm
    server = f'touch health; exec {sys.executable} -m http.server --bind 127.0.0.1 "$PORT"'
    done = run(server, 'printf "%s\\n" "$@"; exit 3')
    url, model = f"--llm_url=http://127.0.0.1:{port}/v1", "--llm_model=my model.gguf"
    assert done.stdout.splitlines() == ["predict", url, model, "--target=a b"]
    assert done.returncode == 3
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_no_text_is_sent_unless_our_own_server_answers(with_llm):
    run, port = with_llm
    failed = run("echo out of memory; exit 1", "echo labelled")
    misspelt = run("exit 1", "echo labelled", "modle.gguf")
    with socket.create_server(("127.0.0.1", port)):
        taken = run("exit 1", "echo labelled")
    assert [(one.returncode, one.stdout) for one in (failed, misspelt, taken)] == [(1, "")] * 3
    assert "out of memory" in failed.stderr
    assert "There is no file modle.gguf." in misspelt.stderr
    assert f"listens on port {port}" in taken.stderr


def test_the_tested_versions_cover_every_requirement_on_every_python():
    pins = (LAUNCH.parent / "constraints.txt").read_text().splitlines()[1:]
    pinned, wanted = (
        [Requirement(line) for line in lines] for lines in (pins, metadata.requires("stance_jax"))
    )
    for python in "3.11", "3.12", "3.13":
        host = {"python_version": python, "python_full_version": f"{python}.0", "extra": "dev"}
        versions = {
            pin.name: str(pin.specifier).removeprefix("==")
            for pin in pinned
            if not pin.marker or pin.marker.evaluate(host)
        }
        for one in wanted:
            if not one.marker or one.marker.evaluate(host):
                assert versions[canonicalize_name(one.name)] in one.specifier
