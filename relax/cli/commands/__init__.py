"""One module for each command, with `SUMMARY`, `add_flags(parser)` and `run_command(flags)`.

Every module is imported at start-up, so it imports JAX, NumPy and Matplotlib only in functions.
Results go to standard output, and progress to standard error.
"""

from types import ModuleType

from relax.cli.commands import (
    cache,
    compare,
    convert,
    evaluate,
    export,
    extract,
    inspect,
    predict,
    report,
    score,
    serve,
    train,
)

# In the order of `relax --help`.
COMMANDS: dict[str, ModuleType] = {
    "train": train,
    "evaluate": evaluate,
    "predict": predict,
    "extract": extract,
    "serve": serve,
    "export": export,
    "report": report,
    "score": score,
    "convert": convert,
    "inspect": inspect,
    "compare": compare,
    "cache": cache,
}
