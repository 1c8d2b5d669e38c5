"""Scores predictions. Nothing here imports JAX."""
