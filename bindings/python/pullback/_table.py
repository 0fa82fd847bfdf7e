"""The memory through which the library and a batch of environments talk, in one process or across several.

The library writes a command in an environment's row, and calls that row's handler.
binding/batches.cpp is its side.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from pullback._description import Description
from pullback._spaces import Action, Box, Discrete, Shape, Space, floats_in

COMMAND, SEED, REWARD, TERMINATED, TRUNCATED, IS_IDLE = range(6)  # The columns of the slots
# A step that has a seed is followed by a reset, if it ends the episode.
SCORE, TASK, RESET, STEP = 1, 2, 4, 8


class Table:
    def __init__(
        self, description: Description, count: int, allocate: Callable[[int], Any] = bytearray
    ) -> None:
        spaces = description.spaces
        widths = (
            16,
            floats_in(spaces.action),
            0 if description.tasks is None else floats_in(description.tasks),
            2 * spaces.row_size,
        )
        *starts, end = (count * each for each in itertools.accumulate(widths))
        slots, actions, tasks, observations = np.split(np.frombuffer(allocate(4 * end), np.float32), starts)
        self.slots = slots.view(np.float64).reshape(count, -1)
        self.actions, self.tasks = actions.reshape(count, widths[1]), tasks.reshape(count, widths[2])
        self.observations = observations.reshape(2, count, -1)
        """Where each step led, and then each new episode's first. Any mask follows each."""


def reader_of(space: Action, rows: Any, batch: Shape = ()) -> Callable[[], Any]:
    """What gives the actions in these rows of a table, as env.step takes them."""
    if isinstance(space, Discrete) and not batch:
        numbers = rows.data
        return lambda: int(numbers[0])
    if isinstance(space, Discrete):
        return functools.partial(rows[:, 0].astype, np.int64)
    if isinstance(space, Box) and space.dtype == "float32":
        return functools.partial(np.ndarray.copy, rows.reshape(batch + space.shape))
    return lambda: space.unflatten(rows.astype(np.float64), batch)


class Place:
    """Where a table takes observations. The usual kind goes straight there."""

    def __init__(self, space: Space, rows: Any, batch: Shape, source: str) -> None:
        self._space, self._rows, self._batch, self._source = space, rows, batch, source
        self._shape = batch + space.shape if isinstance(space, Box) else None
        self._shaped = rows if self._shape is None else rows.reshape(self._shape)

    def write(self, value: Any) -> None:
        if type(value) is np.ndarray and value.shape == self._shape and value.dtype.kind in "fiub":
            self._shaped[...] = value
        else:
            self._rows[...] = self._space.flatten(value, self._batch, f"the observation from {self._source}")


@dataclasses.dataclass(frozen=True)
class Batch:
    table: Table
    handlers: list[Callable[[], None]]
    steps_together: bool
    """If so, any handler carries out every row's command."""
    close: Callable[[], None]


Open = Callable[[int], Batch]


class Source(Protocol):
    """Makes batches of one kind of environment."""

    @property
    def description(self) -> Description: ...

    def open(self, count: int) -> Batch: ...

    def lanes(self, most: int, count: int, /) -> list[Open]:
        """From one to `most` ways to open a batch of `count`, which as many threads may step at once."""

    def close(self) -> None: ...
