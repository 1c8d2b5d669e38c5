"""Flax layers and array operations that the embedders and the heads share."""
