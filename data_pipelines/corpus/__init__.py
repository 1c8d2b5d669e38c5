"""Statistics, splits and inspection of a data set."""
