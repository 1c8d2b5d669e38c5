"""The JAX process: hardware, the compilation cache, sharding and hosts."""
