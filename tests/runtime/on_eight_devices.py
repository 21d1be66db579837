"""Trains with each placement, and prints how many bytes of the state one device holds."""

import json
import sys

import jax

import stance_jax
from stance_jax.cli import main
from stance_jax.training import step

PLACEMENTS = {
    "data": [],
    "fsdp": ["--config.train.fsdp=True"],
    "tensor": ["--config.train.tensor_parallel=4", "--config.train.remat=True"],
}


def run():
    held, train_step = {}, step.train_step

    def measured(*arguments):
        state, values = train_step(*arguments)
        held[name] = sum(a.addressable_shards[0].data.nbytes for a in jax.tree.leaves(state))
        return state, values

    step.train_step = measured
    for name, flags in PLACEMENTS.items():
        assert main.run([*sys.argv[1:], *flags, f"--workdir={name}"]) == 0
    weights = stance_jax.load("tensor").params
    devices = len(weights["labels.kernel"].sharding.device_set)
    print(json.dumps({"held": held, "devices_that_predict": devices}))


if __name__ == "__main__":
    run()
