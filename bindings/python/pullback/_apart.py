"""Runs a function in a new process, which ends if this one does."""

import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeAlias

from pullback import _core
from pullback._core import InputError
from pullback._travel import Failure, death, packed, unpacked

# It gets a function that sends messages, and a request to stop.
Job: TypeAlias = Callable[[Callable[[Any], None], _core.StopRequest], Any]

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; from pullback._apart import serve; serve(int(sys.argv[1]))"
)


def serve(descriptor: int) -> None:
    parent, stop = Connection(descriptor), _core.StopRequest()
    os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=parent.close)

    def watch() -> None:
        try:
            while os.read(descriptor, 1):
                stop.make()
        finally:
            os._exit(1)

    try:
        job = parent.recv_bytes()
        threading.Thread(target=watch, daemon=True).start()
        parent.send((True, unpacked(job)(lambda message: parent.send((False, message)), stop)))
    except EOFError:
        pass
    except Exception as error:
        parent.send((True, Failure(error)))


def apart(
    job: Job,
    on_message: Callable[[Any], None] = print,
    must_stop: Callable[[], bool] = bool,
    output: int | None = None,
) -> Any:
    try:
        data = packed(job)
    except TypeError as error:
        raise InputError(f"another process needs this environment, network and agent, but {error}") from None
    ours, theirs = multiprocessing.Pipe()
    command = [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)]
    # In a session of its own, it hears of Ctrl-C only from here.
    with theirs:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, pass_fds=[theirs.fileno()], start_new_session=True
        )
    try:
        ours.send_bytes(data)
        is_told = False
        while True:
            if not is_told and (is_told := must_stop()):
                os.write(ours.fileno(), b".")
            if not ours.poll(0.05):
                continue
            is_result, value = ours.recv()
            if is_result:
                break
            on_message(value)
        process.wait()
    except (EOFError, ConnectionError):
        raise death(process.pid, process.wait()) from None
    finally:
        ours.close()
        process.wait()
    if isinstance(value, Failure):
        value.raise_here()
    return value
