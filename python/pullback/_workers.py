"""Plays environments in worker processes.

The library announces a step to all its environments before it asks for the first result, so each worker gets
one message for each step of the batch, and they all work at the same time.
"""

import collections
import contextlib
import itertools
import multiprocessing
import pickle
import signal
import time
import traceback
from multiprocessing.connection import Connection, wait
from typing import Any, TypeAlias

from pullback._core import Error, InputError
from pullback._players import Description, Environments, MakeEnvironment, Player, Transition
from pullback._spaces import Rows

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


class _Portable:
    """Carries a lambda or a closure to a process that is not forked."""

    def __init__(self, make: MakeEnvironment) -> None:
        self.make = make

    def __getstate__(self) -> bytes:
        return _dumps(self.make)

    def __setstate__(self, pickled: bytes) -> None:
        self.make = pickle.loads(pickled)


class _EagerPlayer(Player):
    def step_and_reset(self, action: list[float], seed: int | None) -> tuple[Transition, Rows | None]:
        """Begins the next episode at once, so that the other workers need not wait for it."""
        transition = self.step(action)
        return transition, self.reset(seed) if seed is not None and any(transition[2:]) else None


def _serve(parent: Connection, inherited: list[Connection], portable: _Portable, with_tasks: bool) -> None:
    # These may reach the whole process group, but the parent needs us until it has saved.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(_SECONDS_TO_SAVE))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    # With a copy of the parent's end still open here, we would never learn that it had died.
    for connection in inherited:
        connection.close()
    with contextlib.ExitStack() as stack:
        try:
            environments = Environments(portable.make, with_tasks)
            stack.callback(environments.close)
            players: dict[int, _EagerPlayer] = collections.defaultdict(lambda: _EagerPlayer(environments))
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
    def __init__(self, make: MakeEnvironment, with_tasks: bool, siblings: list["_Worker"]) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        inherited = [self.connection, *(sibling.connection for sibling in siblings)]
        self.process = multiprocessing.Process(
            target=_serve, args=(theirs, inherited, _Portable(make), with_tasks), daemon=True
        )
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

    def __init__(self, make: MakeEnvironment, with_tasks: bool, count: int) -> None:
        if not 1 <= count <= _MOST_WORKERS:
            raise InputError(f"workers must be from 0 to {_MOST_WORKERS}, but is {count}")
        self._workers: list[_Worker] = []
        self._numbers = itertools.count()
        self._results: dict[int, Any] = {}
        self._failure: BaseException | None = None
        try:
            for _ in range(count):
                self._workers.append(_Worker(make, with_tasks, self._workers))
            self.description: Description = _replies(self._workers)[self._workers[0]]
        except BaseException:
            self.close()
            raise

    def player(self) -> "RemotePlayer":
        return RemotePlayer(self, min(self._workers, key=lambda worker: worker.players), next(self._numbers))

    def result(self, number: int) -> Any:
        """That of a player's latest call. If it is not here yet, all workers make the calls that wait."""
        if self._failure is not None:
            raise self._failure
        if number not in self._results:
            try:
                self._exchange()
            except BaseException as error:
                self._failure = error  # Replies that are still on their way would answer the wrong calls.
                raise
        return self._results.pop(number)

    def _exchange(self) -> None:
        busy = [worker for worker in self._workers if worker.calls]
        for worker in busy:
            worker.send()
        for worker, results in _replies(busy).items():
            for (caller, _, _), result in zip(worker.calls, results, strict=True):
                if result is not None:
                    self._results[caller] = result
            worker.calls = []

    def close(self) -> None:
        for worker in self._workers:
            worker.connection.close()
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        for worker in self._workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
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
        self._call("close")
