"""The gradient reversal layer of Ganin and Lempitsky (2015)."""

import jax


@jax.custom_vjp
def reverse_gradient(x: jax.Array) -> jax.Array:
    """The identity, whose gradient is negated."""
    return x


def _forward(x: jax.Array) -> tuple[jax.Array, None]:
    return x, None


def _backward(_: None, gradient: jax.Array) -> tuple[jax.Array]:
    return (-gradient,)


reverse_gradient.defvjp(_forward, _backward)
