"""Compiles attention with a mock of cuDNN's kernel, and prints how often the cache was hit."""

import jax
import jax.numpy as jnp
from jax.experimental.custom_partitioning import custom_partitioning

from stance_jax.models.encoders import attention
from stance_jax.runtime import compilation
from stance_jax.runtime.sharding import REPLICATED


@custom_partitioning
def kernel(x):
    return 2 * x


def partition(mesh, arguments, result):
    return mesh, lambda x: 2 * x, result.sharding, (arguments[0].sharding,)


def run():
    kernel.def_partition(partition=partition, sharding_rule="... -> ...")
    attention._why_not_tried = lambda dtype: ""
    jax.nn.dot_product_attention = lambda x, *_, **__: x
    compilation.enable_cache()
    assert attention.fused_kernel((2, 8, 1, 8), jnp.dtype("bfloat16")) == "cudnn"
    x, events = REPLICATED.place_batch(jnp.ones(4)), []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    jax.jit(kernel)(x)
    print(events.count("/jax/compilation_cache/cache_hits"))


if __name__ == "__main__":
    run()
