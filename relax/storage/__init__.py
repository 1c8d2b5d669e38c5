"""The stored formats of model and run directories, locally and in buckets. Imports no JAX."""
