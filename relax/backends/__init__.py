"""Implementations of `relax.inference.backend.Backend`."""
