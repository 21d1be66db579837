"""Trains one run in a series of processes, and ends each badly but the last.

They are forked from here, before JAX has started, so that the libraries are imported once.
"""

import json
import multiprocessing
import random
import resource
import signal
import sys
import time
from pathlib import Path

import tensorboardX  # noqa: F401
from transformers import RobertaTokenizer  # noqa: F401

from stance_jax.cli import main
from stance_jax.runtime import checkpoint
from stance_jax.training import loop

RUN = Path("run")
FORK = multiprocessing.get_context("fork")


def train(has_stepped, file_size):
    advance = loop.Loop._advance

    def announced(*arguments):
        state = advance(*arguments)
        if file_size:  # From here on, a larger file cannot be written, as on a full disk.
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
        has_stepped.set()
        return state

    loop.Loop._advance = announced
    sys.argv.append(f"--workdir={RUN}")
    main.main()


def attempt(wait=None, file_size=0):
    has_stepped = FORK.Event()
    process = FORK.Process(target=train, args=(has_stepped, file_size))
    process.start()
    if wait:
        assert has_stepped.wait(200)
        wait(process)
        process.kill()
    process.join(200)
    process.kill()
    return {
        "status": process.exitcode,
        "saved": [int(s.name) for s in checkpoint.steps(RUN / "checkpoints")],
    }


def until_saving(step):
    def wait(process):
        while process.is_alive() and not any(RUN.glob(f"checkpoints/{step}.orbax*/params*")):
            time.sleep(0.001)

    return wait


if __name__ == "__main__":
    delays = random.Random(0)
    attempts = {"during a save": attempt(until_saving(4)), "full disk": attempt(file_size=50_000)}
    for number in range(2):
        attempts[f"at random {number}"] = attempt(lambda _: time.sleep(delays.uniform(0, 0.25)))
    print(json.dumps(attempts | {"left alone": attempt()}))
