"""What a recipe's training step costs on each device, as the compiler reports it."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jax
from ml_collections import ConfigDict

from stance_jax.data import catalog
from stance_jax.data.store import DataStore
from stance_jax.domain.records import Dataset, Example, LabelSet
from stance_jax.models import hub, params, pretrained
from stance_jax.runtime import sharding
from stance_jax.runtime.log import log
from stance_jax.runtime.runs import locate
from stance_jax.tasks.base import Task, loss_weights
from stance_jax.tasks.stance import StanceTask
from stance_jax.tasks.start import Start
from stance_jax.training import recipe, step
from stance_jax.training.optimizer import Rates

COLLECTIVES = ("all-reduce", "all-gather", "reduce-scatter", "all-to-all", "collective-permute")
# An asynchronous one is a start and a done, and the second has the plain result.
_INSTRUCTION = re.compile(rf"^[^=]+ = (.+?) ({'|'.join(COLLECTIVES)})(?:-done)?\(", re.M)
_ARRAY = re.compile(r"(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")


def collectives(program_text: str) -> tuple[Counter[str], Counter[str]]:
    """By kind: how many a compiled program has, and the bytes of their results on one device."""
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for line in program_text.splitlines():
        if found := _INSTRUCTION.match(line):
            results, kind = found.groups()
            counts[kind] += 1
            for bits, shape in _ARRAY.findall(results):
                values = math.prod(int(size) for size in shape.split(",") if size)
                sizes[kind] += values * int(bits or 8) // 8
    return counts, sizes


def _start_without_weights(name: str, fallback: str = "") -> Start:
    if locate(name):
        return Start.load(name)
    try:
        model = pretrained.describe(name)
    except hub.Unavailable:
        if not fallback:
            raise
        return _start_without_weights(fallback)
    return Start(name, model.config, {}, model.tokenizer(), {})


def _filled(label_set: LabelSet, config: ConfigDict) -> Dataset:
    """Made-up rows that reach the length limit, as in the costliest batch that real data gives."""
    text, labels = "a " * config.data.max_length, label_set.labels
    count = max(config.train.batch_size, len(labels))
    return Dataset(label_set, [Example(text, text, labels[i % len(labels)]) for i in range(count)])


def task_of(config: ConfigDict) -> Task:
    config, kind = recipe.checked(config)
    if not issubclass(kind, StanceTask):  # Its shapes follow from its data.
        return kind.from_config(config, None)
    catalog.require_compatible(config.data.datasets)
    choices = catalog.choose(config.data.datasets, DataStore.of(config).notes.spec_of)
    datasets = [_filled(choice.spec.label_set, config) for choice in choices]
    start = _start_without_weights(config.model.encoder, config.model.fallback_encoder)
    return kind.on(config, datasets, start)


def _absent(tree: Any, shardings: Any) -> Any:
    return jax.tree.map(
        lambda leaf, where: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=where),
        tree,
        jax.tree.broadcast(shardings, tree),
    )


def compiled_programs(task: Task) -> list[Any]:
    """The whole step or, for a batch in parts, one part and then the update."""
    placement = task.placement
    program, like = step.Program.of(task), params.shapes(task.architecture)
    state = step.State(like, program.optimizer.fresh(like))
    state = _absent(state, placement.of_state(state))
    batch = _absent(next(task.batches(0)), placement.by_example)
    turn = step.Turn(
        0, 1, 1, _absent(dict(task.constants), placement.replicated), loss_weights(task.config)
    )
    rates = Rates(0.0, 0.0, 1.0)
    if task.config.train.accumulate == 1:
        return [step.whole_step.lower(program, state, batch, turn, rates).compile()]
    part = step.part_of_step.lower(program, state.params, batch, turn, 0)
    means = _absent(part.out_info[1], placement.replicated)
    end = step.end_of_step.lower(
        program, state, program.optimizer.trained(state.params), means, rates
    )
    return [part.compile(), end.compile()]


def _peak_bytes(programs: Sequence[Any]) -> int:
    *parts, last = (program.memory_analysis() for program in programs)
    held = last.argument_size_in_bytes  # The state and, while parts run, their summed gradient.
    own = [last.output_size_in_bytes - last.alias_size_in_bytes + last.temp_size_in_bytes]
    return held + max(own + [part.output_size_in_bytes + part.temp_size_in_bytes for part in parts])


def of_step(config: ConfigDict, devices: Sequence[Any]) -> dict[str, Any]:
    config, _ = recipe.checked(config)
    config.data.tf_data = False  # The same batches, without TensorFlow's start-up.
    config.model.dtype = sharding.compute_dtype(config.model.dtype, devices[0])
    task = task_of(config)
    task.placement = dataclasses.replace(task.placement, devices=tuple(devices))
    log.info("Compiling the step, which takes minutes for a model of full size.")
    programs = compiled_programs(task)
    calls = [*programs[:-1] * config.train.accumulate, programs[-1]]
    found = [collectives(program.as_text()) for program in calls]
    return {
        "devices": len(devices),
        "device_kind": devices[0].device_kind,
        "mesh": dict(task.placement.mesh.shape),
        "dtype": task.architecture.dtype,
        "bytes_per_device": _peak_bytes(programs),
        "flops_per_device": round(sum(program.cost_analysis()["flops"] for program in calls)),
        "collectives": {kind: sum(counts[kind] for counts, _ in found) for kind in COLLECTIVES},
        "collective_bytes": {kind: sum(sizes[kind] for _, sizes in found) for kind in COLLECTIVES},
    }
