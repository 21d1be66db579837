"""The form in which texts reach a model.

Shapes, here and everywhere: B examples, R rows, T tokens a row, S examples a row at most,
D width, H heads, E experts, L labels.
"""

from typing import Any, NamedTuple

import jax


class Packed(NamedTuple):
    """Several examples side by side in each row, so that little is spent on padding.

    Examples come out in the batch's order, by `slots`. On several devices that would send them
    from one to another, so there they stay in their slots: B is R * S, and `numbers` is given.
    """

    ids: Any  # [R, T]
    types: Any  # [R, T] token types
    positions: Any  # [R, T] counted from 0 within each example
    segments: Any  # [R, T] the example's slot in its row plus 1; 0 on padding
    starts: Any  # [R, S] the column of each slot's first token
    slots: Any = None  # [B] each example's row * S + slot
    numbers: Any = None  # [R * S] where in the batch each slot's example is
    embeds: Any = None  # [R, T, D] in place of the word table's rows for `ids`
    constants: Any = None  # The encoder's for this T, worked out once for many batches.
    hidden: Any = None  # [R, T, D] the lowest adapted layer's input, in place of all below it

    @property
    def tokens(self) -> int:
        return self.segments.shape[1]

    def at_starts(self, x: jax.Array) -> jax.Array:  # [R, T, D] -> [R, S, D]
        return jax.numpy.take_along_axis(x, self.starts[:, :, None], axis=1)

    def by_example(self, per_slot: jax.Array) -> jax.Array:  # [R, S, ...] -> [B, ...]
        flat = per_slot.reshape(-1, *per_slot.shape[2:])
        return flat if self.slots is None else flat[self.slots]

    def slot_mask(self) -> jax.Array:  # [R, S, T]
        """Which tokens belong to which slot."""
        numbers = jax.numpy.arange(1, self.starts.shape[1] + 1)
        return self.segments[:, None, :] == numbers[None, :, None]
