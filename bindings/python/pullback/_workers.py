"""Plays environments in worker processes.

The library announces a step to all its environments before it asks for the first result, so each worker gets
one message for each step of the batch, and they all work at the same time.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any, TypeAlias

from pullback._core import Error, InputError
from pullback._players import Description, Environments, Player, Request, Transition
from pullback._spaces import Rows
from pullback._streams import SharedStreams, global_state

# A player's number, a method's name, and its arguments
_Call: TypeAlias = tuple[int, str, tuple[Any, ...]]

_MOST_WORKERS = 256
_SECONDS_TO_CLOSE, _SECONDS_TO_SAVE = 5, 60


class WorkerError(Error):
    """A worker process died, or this is the traceback of an exception that was raised in one."""


def _dumps(value: object) -> bytes:
    """Unlike pickle, this copes with lambdas and closures."""
    import cloudpickle  # It comes with Gymnasium.

    return bytes(cloudpickle.dumps(value))


class _Failure:
    """An exception on its way from a worker."""

    def __init__(self, error: BaseException) -> None:
        self._traceback = "".join(traceback.format_exception(error))
        self._pickled = b""
        with contextlib.suppress(Exception):
            self._pickled = _dumps(error)

    def raise_here(self) -> None:
        origin = WorkerError(f"an environment failed in a worker process:\n{self._traceback}")
        try:
            error = pickle.loads(self._pickled)
        except Exception:
            raise origin from None
        raise error from origin


@dataclasses.dataclass
class _Order:
    """What a worker is started with."""

    request: Request
    description: Description | None
    """The first worker finds it, so that the others open no environment that they do not play."""
    entropy: int
    registered: list[bytes] = dataclasses.field(default_factory=list)

    def __getstate__(self) -> bytes:
        """A process that is not forked needs lambdas and closures by value, and ids that were registered."""
        registered = []
        for spec in list(getattr(sys.modules.get("gymnasium"), "registry", {}).values()):
            with contextlib.suppress(Exception):  # It may never be needed.
                registered.append(_dumps(spec))
        return _dumps(vars(self) | {"registered": registered})

    def __setstate__(self, pickled: bytes) -> None:
        import gymnasium

        vars(self).update(pickle.loads(pickled))
        for each in self.registered:
            with contextlib.suppress(Exception):
                spec = pickle.loads(each)
                gymnasium.registry.setdefault(spec.id, spec)


class _EagerPlayer(Player):
    def __init__(self, environments: Environments, streams: SharedStreams, entropy: int) -> None:
        super().__init__(environments)
        self._reseed: Callable[[int], None] | None = functools.partial(streams.reseed, entropy)

    def reset(self, seed: int) -> Rows:
        if self._reseed is not None:  # Making it may have seeded a global stream, in every worker alike.
            self._opened()
            self._reseed(seed)
            self._reseed = None
        return super().reset(seed)

    def step_and_reset(self, action: list[float], seed: int | None) -> tuple[Transition, Rows | None]:
        """Begins the next episode at once, so that the other workers need not wait for it."""
        transition = self.step(action)
        return transition, self.reset(seed) if seed is not None and any(transition[2:]) else None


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


def _serve(parent: Connection, inherited: list[Connection], order: _Order) -> None:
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
            streams.reseed(order.entropy)
            environments = Environments(order.request, order.description)
            stack.callback(environments.close)
            players: dict[int, _EagerPlayer] = collections.defaultdict(
                lambda: _EagerPlayer(environments, streams, order.entropy)
            )
            parent.send(environments.description)
            while True:
                results = []
                for number, method, arguments in parent.recv():
                    player = players.pop(number, None) if method == "close" else players[number]
                    results.append(player and getattr(player, method)(*arguments))
                parent.send(results)
        except Exception as error:
            with contextlib.suppress(OSError):  # The parent has hung up, which is how it says stop.
                parent.send(_Failure(error))


class _Worker:
    def __init__(self, order: _Order, siblings: list["_Worker"]) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        inherited = [self.connection, *(sibling.connection for sibling in siblings)]
        self.process = multiprocessing.Process(target=_serve, args=(theirs, inherited, order), daemon=True)
        self.process.start()
        theirs.close()
        self.calls: list[_Call] = []
        self.players = 0

    def send(self) -> None:
        with contextlib.suppress(OSError):  # If it has died, receive() will say so.
            self.connection.send(self.calls)

    def receive(self) -> Any:
        try:
            reply = self.connection.recv()
        except (EOFError, OSError):
            raise self.death() from None
        if isinstance(reply, _Failure):
            reply.raise_here()
        return reply

    def death(self) -> WorkerError:
        self.process.join(1)
        code = self.process.exitcode
        how = (
            f"from signal {-code} ({signal.strsignal(-code)})"
            if code and code < 0
            else f"with exit code {code}"
        )
        return WorkerError(f"worker process {self.process.pid} died {how}")


def _replies(workers: list[_Worker]) -> dict[_Worker, Any]:
    replies: dict[_Worker, Any] = {}
    while waiting := [worker for worker in workers if worker not in replies]:
        ready = wait([worker.connection for worker in waiting], timeout=0.5)
        for worker in waiting:
            if worker.connection in ready:
                replies[worker] = worker.receive()
            # A child of its own can hold a dead worker's pipe open.
            elif not ready and not worker.process.is_alive() and not worker.connection.poll():
                raise worker.death()
    return replies


class Workers:
    """Like `Environments`, but spread over processes."""

    def __init__(self, request: Request, count: int) -> None:
        if not 1 <= count <= _MOST_WORKERS:
            raise InputError(f"workers must be from 0 to {_MOST_WORKERS}, but is {count}")
        self._workers: list[_Worker] = []
        self._numbers = itertools.count()
        self._results: dict[int, Any] = {}
        self._failure: BaseException | None = None
        self._has_released = False
        try:
            entropy = global_state()
            self._workers.append(_Worker(_Order(request, None, entropy), []))
            self.description: Description = _replies(self._workers)[self._workers[0]]
            for number in range(1, count):
                self._workers.append(
                    _Worker(_Order(request, self.description, entropy + number), self._workers)
                )
            _replies(self._workers[1:])
        except BaseException as error:
            self._failure = error
            self.close()
            raise

    def player(self) -> "RemotePlayer":
        if self._has_released and self._failure is None:  # One must be closed before the next is opened.
            self._has_released = False
            self._exchange()
        return RemotePlayer(self, min(self._workers, key=lambda worker: worker.players), next(self._numbers))

    def release(self, worker: _Worker, number: int) -> None:
        worker.calls.append((number, "close", ()))
        self._has_released = True

    def result(self, number: int) -> Any:
        """That of a player's latest call. If it is not here yet, all workers make the calls that wait."""
        if self._failure is not None:
            raise self._failure
        if number not in self._results:
            self._exchange()
        return self._results.pop(number)

    def _exchange(self) -> None:
        busy = [worker for worker in self._workers if worker.calls]
        try:
            for worker in busy:
                worker.send()
            replies = _replies(busy)
        except BaseException as error:
            self._failure = error  # Replies that are still on their way would answer the wrong calls.
            raise
        for worker, results in replies.items():
            for (caller, _, _), result in zip(worker.calls, results, strict=True):
                if result is not None:
                    self._results[caller] = result
            worker.calls = []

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


class RemotePlayer:
    """Like `Player`, but it can be told what it will be asked next."""

    def __init__(self, workers: Workers, worker: _Worker, number: int) -> None:
        self._workers, self._worker, self._number = workers, worker, number
        self._is_expecting = False
        self._first_observation: Rows | None = None  # Of an episode that the worker has already begun
        self._next_seed = 0
        worker.players += 1

    def _call(self, method: str, *arguments: Any) -> None:
        self._worker.calls.append((self._number, method, arguments))

    def set_task(self, task: list[float]) -> None:
        self._first_observation = None
        self._call("set_task", task)

    def expect_reset(self, seed: int) -> None:
        self._is_expecting = True
        self._call("reset", seed)

    def expect_step(self, action: list[float], next_seed: int) -> None:
        self._is_expecting, self._next_seed = True, next_seed
        self._call("step_and_reset", action, next_seed)

    def reset(self, seed: int) -> Rows:
        observation, self._first_observation = self._first_observation, None
        if not self._is_expecting:
            if observation is not None and seed == self._next_seed:
                return observation
            self.expect_reset(seed)
        self._is_expecting = False
        result: Rows = self._workers.result(self._number)
        return result

    def step(self, action: list[float]) -> Transition:
        if not self._is_expecting:  # A resumed run plays each episode again by itself.
            self._call("step_and_reset", action, None)
        self._is_expecting = False
        result: tuple[Transition, Rows | None] = self._workers.result(self._number)
        transition, self._first_observation = result
        return transition

    def close(self) -> None:
        self._worker.players -= 1
        self._workers.release(self._worker, self._number)
