"""Builds datasets with TFDS, and prints each one's train, dev and test counts."""

from absl import flags

from stance_jax.cli import shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "datasets", "Names with commas between, all, or sample.")
    shared_flags.data_folders(values)
    return arguments


def run(values: flags.FlagValues) -> None:
    from stance_jax.data.store import DataStore

    store = DataStore(values.data_dir, values.manual_dir)
    for choice in store.prepare(values.datasets):
        sizes = "  ".join(f"{split} {size:>5}" for split, size in store.sizes(choice).items())
        print(f"{choice.name:<15} {sizes}", flush=True)
