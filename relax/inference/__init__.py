"""Prediction through a backend. Imports no JAX."""
