"""Hashing, cache directories, atomic writes, downloads and disk-backed lists."""
