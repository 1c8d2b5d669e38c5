"""One parser per annotation format. `registry` lists them."""
