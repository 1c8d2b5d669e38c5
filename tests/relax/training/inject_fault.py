"""Runs a script, and injects a fault at an exact file operation, whatever the machine's speed.

    python inject_fault.py FAULT PATTERN OFFSET SCRIPT [ARGUMENT ...]

FAULT is a signal's name, or `FULL_DISK`. It occurs OFFSET file modifications after the first one
whose path matches PATTERN.
"""

import itertools
import os
import re
import resource
import runpy
import signal
import sys
from pathlib import Path

MODIFYING_EVENTS = {"os.mkdir", "os.remove", "os.rename", "os.rmdir"}


def install_fault(fault, pattern, offset):
    counter, has_matched = itertools.count(), False

    def handle_audit_event(event, arguments):
        nonlocal has_matched
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not is_write and event not in MODIFYING_EVENTS:
            return
        has_matched = has_matched or bool(re.search(pattern, str(arguments[0])))
        if not has_matched or next(counter) != offset:
            return
        if fault == "FULL_DISK":
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        else:
            os.kill(os.getpid(), signal.Signals[fault])

    sys.addaudithook(handle_audit_event)


if __name__ == "__main__":
    install_fault(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    del sys.argv[:4]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
