"""Measures the speed and accuracy of relax and of its alternatives."""
