"""Locates and parses pretrained files. Imports no JAX."""
