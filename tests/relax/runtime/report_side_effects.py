"""Runs Python code, and prints as JSON what it did to process-wide state.

python report_side_effects.py CODE
"""

import json
import logging
import sys
from collections import Counter

import absl.logging
import jax

PACKAGES = ("relax", "data_pipelines")


def read_state():
    loggers = logging.root, absl.logging.get_absl_logger(), *map(logging.getLogger, PACKAGES)
    return {
        "jax_config": dict(jax.config.values),
        "loggers": {x.name: (x.level, list(x.handlers), x.propagate) for x in loggers},
    }


def report_side_effects(code):
    symbols, events = set(), Counter()
    sys.addaudithook(lambda event, values: event == "ctypes.dlsym" and symbols.add(values[1]))
    jax.monitoring.register_event_listener(lambda event, **_: events.update([event]))
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, seconds, **_: events.update([event])
    )
    before = read_state()
    exec(code, {})
    after = read_state()
    changes = {
        name: [key for key, value in values.items() if after[name][key] != value]
        for name, values in before.items()
    }
    return changes | {
        "calls_mallopt": "mallopt" in symbols,
        "compile_count": events["/jax/core/compile/backend_compile_duration"],
        "cache_hit_count": events["/jax/compilation_cache/cache_hits"],
    }


if __name__ == "__main__":
    print(json.dumps(report_side_effects(sys.argv[1])))
