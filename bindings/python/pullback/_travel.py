"""What goes to another process, and the exceptions that come back."""

import contextlib
import pickle
import signal
import sys
import traceback
from typing import Any

from pullback._core import Error


class WorkerError(Error):
    """A worker process died, or this is the traceback of an exception that was raised in one."""


def _dumps(value: object) -> bytes:
    """Unlike pickle, this copes with lambdas and closures."""
    import cloudpickle  # Most runs never need it.

    return bytes(cloudpickle.dumps(value))


class Failure:
    """An exception on its way from a worker."""

    def __init__(self, error: BaseException) -> None:
        self._traceback = "".join(traceback.format_exception(error))
        self._pickled = b""
        with contextlib.suppress(Exception):
            self._pickled = _dumps(error)

    def raise_here(self) -> None:
        origin = WorkerError(f"this arose in a worker process:\n{self._traceback}")
        try:
            error = pickle.loads(self._pickled)
        except Exception:
            raise origin from None
        raise error from origin


def packed(value: object) -> bytes:
    """For a process that is not forked, with the ids that were registered here."""
    registered = []
    for spec in list(getattr(sys.modules.get("gymnasium"), "registry", {}).values()):
        with contextlib.suppress(Exception):  # It may never be needed.
            registered.append(_dumps(spec))
    return _dumps((value, registered))


def unpacked(data: bytes) -> Any:
    value, registered = pickle.loads(data)
    for each in registered:
        with contextlib.suppress(Exception):
            spec = pickle.loads(each)
            sys.modules["gymnasium"].registry.setdefault(spec.id, spec)
    return value


def death(pid: int | None, code: int | None) -> WorkerError:
    how = (
        f"from signal {-code} ({signal.strsignal(-code)})" if code and code < 0 else f"with exit code {code}"
    )
    return WorkerError(f"worker process {pid} died {how}")
