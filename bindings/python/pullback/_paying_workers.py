"""Chooses as many workers as pay, where nothing but the time could change."""

import gc
import inspect
import math
import multiprocessing
import random
import statistics
import sys
import sysconfig
import time
import weakref
from pathlib import Path
from typing import Any

from pullback._description import Description, Request, close, trial_reset
from pullback._origin import layers_of
from pullback._players import Environments
from pullback._streams import global_state
from pullback._table import Batch, Open, Source
from pullback._workers import MOST_WORKERS, Workers

_SECONDS_TO_MEET, _SECONDS_FOR_EACH = 40e-6, 15e-6  # What workers add to a batch's step


def is_stock(env: Any) -> bool:
    """Whether it is a registered one with none of the user's code, which might share variables with it."""
    installed = [Path(sysconfig.get_path(name)) for name in ("purelib", "platlib")]

    def is_installed(layer: Any) -> bool:
        file = getattr(inspect.getmodule(type(layer)), "__file__", None)
        arguments = getattr(layer, "_saved_kwargs", {}).values()
        return bool(file and any(map(Path(file).is_relative_to, installed))) and not any(
            map(callable, arguments)
        )

    return getattr(env, "spec", None) is not None and all(map(is_installed, layers_of(env)))


def can_fork() -> bool:
    """Any other start would import the user's script again."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def _seconds_per_step(env: Any, description: Description) -> float:
    """It is 0 for one that draws from a shared stream, since workers would change its results."""
    before, times = (global_state(), random.getstate()), list[float]()
    trial_reset(env, description)
    has_ended = False
    while not has_ended and len(times) < 9 and sum(times[1:]) < 0.02:
        action, start = env.action_space.sample(), time.perf_counter()
        has_ended = any(env.step(action)[2:4])
        times.append(time.perf_counter() - start)
    return statistics.median_low(times) if before == (global_state(), random.getstate()) else 0


def workers_that_pay(count: int, seconds: float, cores: int) -> int:
    def time_with(workers: int) -> float:
        return math.ceil(count / workers) * seconds + _SECONDS_TO_MEET + workers * _SECONDS_FOR_EACH

    best = min(range(1, min(count, cores, MOST_WORKERS) + 1), key=time_with)
    return best if time_with(best) < 0.8 * count * seconds else 0


class PayingWorkers:
    """It decides at the first batch, by timing a few steps of the environment that was described."""

    def __init__(self, request: Request, here: Environments, cores: int) -> None:
        self.description = here.description
        self._request, self._here, self._cores = request, here, cores
        self._source: Source = here

    def open(self, count: int) -> Batch:
        return self._source_for(count).open(count)

    def lanes(self, most: int, count: int) -> list[Open]:
        return self._source_for(most * count).lanes(most, count)

    def _source_for(self, count: int) -> Source:
        spare = self._here.spare
        if spare and count > 1 and not self.description.spaces.is_masked:
            workers = workers_that_pay(count, _seconds_per_step(spare[0], self.description), self._cores)
            # Those steps may have left a trace in it, so it never trains.
            if self._let_go_of_spare() and workers > 0:
                self._source = Workers(self._request, workers, self.description, "fork")
        return self._source

    def _let_go_of_spare(self) -> bool:
        """Returns false if the user holds on to it, as one would who means to look at it or change it."""
        inner = weakref.ref(list(layers_of(self._here.spare[0]))[-1])
        close(self._here.spare.pop())
        if inner() is not None:
            gc.collect()
        return inner() is None

    def close(self) -> None:
        self._source.close()
