"""Gathers rows within each sentence, so that no device needs the sentences of another."""

import jax
from jax import Array
from jaxtyping import Int, Shaped


def take_slots(
    values: Shaped[Array, "sentences slots width"], slots: Int[Array, " sentences *indices"]
) -> Shaped[Array, "sentences *indices width"]:
    """Returns `values[s, slots[s]]` for each sentence `s`. `slots` must be in bounds."""

    def gather_rows(rows: Array, indices: Array) -> Array:
        return rows.at[indices].get(mode="promise_in_bounds")

    return jax.vmap(gather_rows)(values, slots)
