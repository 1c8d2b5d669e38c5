"""Maps words to vectors in two stages: a frozen one, which training caches, and a tuned one."""
