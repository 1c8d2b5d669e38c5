"""Data preparation, losses, optimizers, the training loop and a run's results."""
