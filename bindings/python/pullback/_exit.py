"""Brings daemon threads out of the library before Python exits, which would otherwise abort."""

import atexit
import multiprocessing.util  # noqa: F401  It waits for its processes at exit, which must come after this.
import os
import time
import weakref

from pullback import _core

_MOST_SECONDS = 30  # A large run takes some to save, and an environment may hang.
_PROCESS = os.getpid()

stop_requests: weakref.WeakSet[_core.StopRequest] = weakref.WeakSet()
"""Those of the runs in progress."""


@atexit.register
def _end_calls() -> None:
    _core.begin_exit()
    deadline = time.monotonic() + _MOST_SECONDS
    # A forked process has the count of its parent's calls, but not their threads.
    while _core.native_calls() > 0 and os.getpid() == _PROCESS and time.monotonic() < deadline:
        for request in list(stop_requests):
            request.make()
        time.sleep(0.01)
