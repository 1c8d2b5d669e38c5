"""Records, labels and the pair rule."""
