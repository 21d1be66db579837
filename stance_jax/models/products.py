"""A linear layer's matrix product, in the form that each precision is fast in."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx


def _summed_in_float32(subscripts: str, a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.einsum(subscripts, a, b, preferred_element_type=jnp.float32).astype(a.dtype)


@jax.custom_vjp
def in_bfloat16(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """XLA uses a CPU's bfloat16 instructions only where float32 sums are asked for.

    JAX's own gradient of that would multiply in float32.
    """
    return _summed_in_float32("...i,io->...o", x, kernel)


def _backward(inputs: tuple[jax.Array, jax.Array], change: jax.Array) -> tuple[jax.Array, ...]:
    x, kernel = inputs
    return (
        _summed_in_float32("...o,io->...i", change, kernel),
        _summed_in_float32("...i,...o->io", x, change),
    )


in_bfloat16.defvjp(lambda *inputs: (in_bfloat16(*inputs), inputs), _backward)


def settled(x: jax.Array) -> jax.Array:
    """On a CPU, has `x` and its gradient written out whole, and not fused into what reads them.

    XLA fuses a reshape or a transposition with the arithmetic around it, and that loop then runs
    without vector instructions.
    """
    return jax.lax.optimization_barrier(x) if jax.default_backend() == "cpu" else x


def _product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    if jax.default_backend() != "cpu":
        return x @ kernel
    if x.dtype == jnp.bfloat16:
        return in_bfloat16(x, kernel)
    rows = settled(x).reshape(-1, x.shape[-1])
    return settled(settled(rows @ kernel).reshape(*x.shape[:-1], kernel.shape[-1]))


@jax.custom_jvp
def biased(y: jax.Array, bias: jax.Array) -> jax.Array:
    """A CPU would sum the bias's gradient in bfloat16: slowly, and rounding each term."""
    return y + bias


biased.defjvp(
    lambda inputs, changes: (
        biased(*inputs),
        (changes[0] + changes[1].astype(jnp.float32)).astype(inputs[0].dtype),
    )
)


class Linear(nnx.Linear):
    def __call__(self, inputs: jax.Array, *_: Any, **__: Any) -> jax.Array:
        y = _product(inputs.astype(self.dtype), self.kernel[...].astype(self.dtype))
        return y if self.bias is None else biased(y, self.bias[...].astype(y.dtype))
