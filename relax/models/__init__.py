"""The heads and their layers, in flax.linen."""
