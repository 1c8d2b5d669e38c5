"""Reads the imports of a subprocess from Python's import-time log."""

import re

IMPORT_LOG_OPTIONS = ("-X", "importtime")


def get_imported_packages(result):
    """Returns the top-level packages that a process with `IMPORT_LOG_OPTIONS` imported."""
    return set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
