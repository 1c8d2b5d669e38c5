"""Containers: lines, JSON values and tables, independent of the annotation format."""
