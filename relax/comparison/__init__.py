"""`relax compare`: means, standard deviations and significance tests. It imports no JAX."""
