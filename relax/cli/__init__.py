"""The command line. A command imports JAX and other slow modules only when it runs."""
