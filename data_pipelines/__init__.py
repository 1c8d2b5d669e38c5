"""Converts text to NumPy batches. Importing this package imports neither JAX nor relax."""
