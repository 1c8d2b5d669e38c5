"""The JAX backend: jitted programs, checkpoints, loading and export."""
