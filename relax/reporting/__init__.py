"""The HTML report and the model card of a finished run. Imports no JAX."""
