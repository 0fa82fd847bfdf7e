"""Plays environments in worker processes, which share the batch's table.

For each step of a batch, one byte goes to each worker and one comes back.
"""

import contextlib
import dataclasses
import functools
import itertools
import mmap
import multiprocessing
import os
import select
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from pullback._core import InputError
from pullback._description import Description, Request
from pullback._players import Environments, Player
from pullback._streams import SharedStreams, global_state
from pullback._table import Batch, Open, Table
from pullback._travel import Failure, WorkerError, death, packed, unpacked

MOST_WORKERS = 256
_SECONDS_TO_CLOSE, _SECONDS_TO_SAVE = 5, 60
_SECONDS_AWAKE = 2e-3  # Waking a core is slow, and the others and the next actions seldom take longer.
_BARE, _WITH_MESSAGE = b".", b"+"


def _send(connection: Connection, message: Any = None) -> None:
    os.write(connection.fileno(), _BARE if message is None else _WITH_MESSAGE)
    if message is not None:
        connection.send(message)


def _receive(connection: Connection) -> Any:
    return None if os.read(connection.fileno(), 1) == _BARE else connection.recv()


def _mapped(path: str, size: int) -> mmap.mmap:
    with Path(path).open("r+b") as file:
        return mmap.mmap(file.fileno(), size)


@dataclasses.dataclass
class _Brief:
    """What a worker is started with."""

    request: Request
    description: Description | None
    """The first worker finds it, so that the others open no environment that they do not play."""
    entropy: int

    def __getstate__(self) -> bytes:
        return packed(vars(self))

    def __setstate__(self, data: bytes) -> None:
        vars(self).update(unpacked(data))


class _ReseedingPlayer(Player):
    """Making its environment may have seeded a global stream, in every worker alike."""

    def __init__(
        self, environments: Environments, table: Table, row: int, reseed: Callable[[int], None]
    ) -> None:
        super().__init__(environments, table, row)
        self._reseeds = [reseed]

    def begin_episode(self, seed: int) -> None:
        if self._reseeds:
            self._reseeds.pop()(seed)
        super().begin_episode(seed)


def _outlive_signals(parent: Connection) -> None:
    """They may reach the whole process group, but the parent needs us until it has saved."""

    def end_later(*_: object) -> None:
        timer = threading.Timer(_SECONDS_TO_SAVE, os._exit, [1])
        timer.daemon = True
        timer.start()

    def restore() -> None:
        parent.close()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    signal.signal(signal.SIGINT, lambda *_: None)  # Ignoring it would pass to the programs that we start.
    signal.signal(signal.SIGTERM, end_later)
    os.register_at_fork(after_in_child=restore)


def _follow(parent: Connection, environments: Environments, reseed: Callable[[int], None]) -> None:
    """A message opens a batch or closes one. Without one, there are commands."""
    batches: dict[int, list[Player]] = {}
    waiting = select.poll()
    waiting.register(parent, select.POLLIN)
    while True:
        deadline = time.perf_counter() + _SECONDS_AWAKE
        while not waiting.poll(0) and time.perf_counter() < deadline:
            os.sched_yield()
        match _receive(parent):
            case None:
                for players in batches.values():
                    for player in players:
                        player.execute()
            case (key, path, count, rows):
                table = Table(environments.description, count, functools.partial(_mapped, path))
                batches[key] = [_ReseedingPlayer(environments, table, row, reseed) for row in rows]
            case key:
                environments.release(batches.pop(key))
        _send(parent)


def _serve(parent: Connection, inherited: list[Connection], brief: _Brief) -> None:
    _outlive_signals(parent)
    multiprocessing.current_process().daemon = False  # Or its environments could start no process.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # After a fork, it would wait for threads that are gone.
    # With a copy of the parent's end still open here, we would never learn that it had died.
    for connection in inherited:
        connection.close()
    with contextlib.ExitStack() as stack:
        try:
            streams = SharedStreams()
            streams.reseed(brief.entropy)
            first = None if brief.description else brief.request.make()
            environments = Environments(brief.request, first, brief.description)
            stack.callback(environments.close)
            _send(parent, environments.description)
            _follow(parent, environments, functools.partial(streams.reseed, brief.entropy))
        except Exception as error:
            with contextlib.suppress(OSError):  # The parent has hung up, which is how it says stop.
                _send(parent, Failure(error))


class _Worker:
    def __init__(self, context: Any, brief: _Brief, siblings: list["_Worker"]) -> None:
        self.connection, theirs = context.Pipe()
        inherited = [self.connection, *(sibling.connection for sibling in siblings)]
        self.process = context.Process(target=_serve, args=(theirs, inherited, brief), daemon=True)
        self.process.start()
        theirs.close()

    def send(self, message: Any = None) -> None:
        with contextlib.suppress(OSError):  # If it has died, receive() will say so.
            _send(self.connection, message)

    def receive(self) -> Any:
        try:
            reply = _receive(self.connection)
        except (EOFError, OSError):
            raise self.death() from None
        if isinstance(reply, Failure):
            reply.raise_here()
        return reply

    def death(self) -> WorkerError:
        self.process.join(1)
        return death(self.process.pid, self.process.exitcode)


def _replies(workers: list[_Worker]) -> list[Any]:
    """In the order of their coming."""
    waiting, pipes, replies = {worker.connection.fileno(): worker for worker in workers}, select.poll(), []
    for pipe in waiting:
        pipes.register(pipe, select.POLLIN)
    while waiting:
        ready = pipes.poll(500)
        for pipe, _ in ready:
            pipes.unregister(pipe)
            replies.append(waiting.pop(pipe).receive())
        for worker in () if ready else waiting.values():
            # A child of its own can hold a dead worker's pipe open.
            if not worker.process.is_alive() and not worker.connection.poll():
                raise worker.death()
    return replies


class Workers:
    """Like `Environments`, but spread over processes."""

    def __init__(
        self,
        request: Request,
        count: int,
        description: Description | None = None,
        start_method: str | None = None,
    ) -> None:
        if not 1 <= count <= MOST_WORKERS:
            raise InputError(f"workers must be from 0 to {MOST_WORKERS}, but is {count}")
        self._workers: list[_Worker] = []
        self._keys = itertools.count()
        self._failure: BaseException | None = None
        context, entropy = multiprocessing.get_context(start_method), global_state()
        try:
            self._workers.append(_Worker(context, _Brief(request, description, entropy), []))
            self.description: Description = _replies(self._workers)[0]
            for number in range(1, count):
                self._workers.append(
                    _Worker(context, _Brief(request, self.description, entropy + number), self._workers)
                )
            _replies(self._workers[1:])
        except BaseException as error:
            self._failure = error
            self.close()
            raise

    def open(self, count: int) -> Batch:
        return self._open_in(self._workers, count)

    def lanes(self, most: int, _count: int, /) -> list[Open]:
        lanes = min(most, len(self._workers))
        return [functools.partial(self._open_in, self._workers[lane::lanes]) for lane in range(lanes)]

    def _open_in(self, workers: list[_Worker], count: int) -> Batch:
        key, busy = next(self._keys), workers[:count]
        with tempfile.NamedTemporaryFile(prefix="pullback-") as file:

            def allocate(size: int) -> mmap.mmap:
                file.write(bytes(size))  # A full disk is then an error here, and no crash later.
                file.flush()
                return _mapped(file.name, size)

            table = Table(self.description, count, allocate)
            shares = np.array_split(range(count), len(busy))
            self._exchange(busy, [(key, file.name, count, rows.tolist()) for rows in shares])

        def close() -> None:
            if self._failure is None and not busy[0].connection.closed:
                self._exchange(busy, [key] * len(busy))

        return Batch(
            table, [functools.partial(self._exchange, busy, [None] * len(busy))] * count, True, close
        )

    def _exchange(self, workers: list[_Worker], messages: list[Any]) -> None:
        if self._failure is not None:
            raise self._failure
        try:
            for worker, message in zip(workers, messages, strict=True):
                worker.send(message)
            _replies(workers)
        except BaseException as error:
            self._failure = error  # Replies that are still on their way would answer the wrong calls.
            raise

    def close(self) -> None:
        for worker in self._workers:
            worker.connection.close()
        # An environment may take its time to close, but after a failure one may be stuck in a step.
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        try:
            for worker in self._workers:
                worker.process.join(None if self._failure is None else max(deadline - time.monotonic(), 0))
        finally:
            for worker in self._workers:
                worker.process.kill()
                worker.process.join()
