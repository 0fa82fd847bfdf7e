"""Plays Gymnasium environments for the library, which counts their steps and decides when to reset them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from pullback._core import InputError
from pullback._description import (
    Description,
    Request,
    close,
    gives_masks,
    mask_in,
    mask_method,
    reset,
    set_task,
)
from pullback._masks import mask_rows
from pullback._origin import refuse_statistics, unscale_rewards
from pullback._spaces import OLD_GYM, Rows, one_flag, one_number
from pullback._spec import Spaces, without_bounds
from pullback._streams import set_aside
from pullback._table import (
    COMMAND,
    REWARD,
    SCORE,
    SEED,
    STEP,
    TASK,
    TERMINATED,
    TRUNCATED,
    Batch,
    Open,
    Place,
    Table,
    reader_of,
)

_NUMBERS, _FLAGS = (float, int, np.floating), (bool, np.bool_)
_NOT_FIVE = f"step() must return (observation, reward, terminated, truncated, info); {OLD_GYM}"


def _identity(env: Any) -> int:
    return id(getattr(env, "unwrapped", env))


class Environments:
    """All that one process has open of a kind of environment. Without a description, it needs a first one."""

    def __init__(self, request: Request, first: Any = None, description: Description | None = None) -> None:
        self._request = request
        self._open: dict[int, Any] = {}  # By the identity of what is within the wrappers
        self.after_scoring: list[Callable[[], None]] = []
        """What must come before training's next step, so that evaluation leaves no trace."""
        self.spare = [] if description else [first]
        try:
            self.description = description or self._describe(first)
        except BaseException:
            self.close()
            raise

    def _describe(self, env: Any) -> Description:
        found = Description.of(env, self._request.with_tasks)
        return self._request.fitted(found, partial(gives_masks, env, found))

    def open(self, count: int) -> Batch:
        table = Table(self.description, count)
        players = [Player(self, table, row) for row in range(count)]
        return Batch(table, [player.execute for player in players], False, partial(self.release, players))

    def lanes(self, _most: int, _count: int, /) -> list[Open]:
        return [self.open]

    def set_streams_aside(self) -> None:
        if self._open and not self.after_scoring:
            self.after_scoring.append(set_aside())

    def take(self) -> Any:
        env = self.spare.pop() if self.spare else self._request.make()
        if _identity(env) in self._open:
            raise InputError(
                "the function returned the same environment twice, but must make a new one each time"
            )
        self._open[_identity(env)] = env
        refuse_statistics(env)
        if self._request.is_for_scoring:
            unscale_rewards(env)
        first = self.description.spaces
        spaces = Spaces.of(env.observation_space, env.action_space).in_order_of(first)
        if (without_bounds(spaces.observation), spaces.action) != (
            without_bounds(first.observation),
            first.action,
        ):
            raise InputError("the function returned environments with different spaces")
        return env

    def release(self, players: Iterable["Player"]) -> None:
        for player in players:
            if self._open.pop(_identity(player.env), None) is not None:
                close(player.env)

    def close(self) -> None:
        while self.spare or self._open:
            close(self.spare.pop() if self.spare else self._open.popitem()[1])


class Player:
    """Carries out one row's commands, in an environment that is made when it is first needed."""

    def __init__(self, environments: Environments, table: Table, row: int) -> None:
        self.env: Any = None
        self._environments, self._spaces = environments, environments.description.spaces
        self._slots: Any = table.slots[row].data  # Far quicker to index than an array
        self._after_scoring, self._scores = environments.after_scoring, False
        environments.set_streams_aside()  # A batch beside training's is for scoring.
        self._task = table.tasks[row]
        space, (led_to, first) = self._spaces.observation, table.observations[:, row]
        self._led_to, self._mask = Place(space, led_to[: space.size], (), "step()"), led_to[space.size :]
        self._first, self._first_mask = Place(space, first[: space.size], (), "reset()"), first[space.size :]
        self._ask_for_mask: Callable[[], Any] | None = None
        self._action = reader_of(self._spaces.action, table.actions[row])

    def execute(self) -> None:
        slots = self._slots
        command, slots[COMMAND] = slots[COMMAND], 0
        if command == STEP:
            if self._after_scoring and not self._scores:
                self._after_scoring.pop()()
            if self._step() and slots[SEED] >= 0:
                self.begin_episode(int(slots[SEED]))
        elif command:
            self._prepare(int(command))
            self.begin_episode(int(slots[SEED]))

    def _prepare(self, command: int) -> None:
        if self.env is None:
            self.env = self._environments.take()
            self._ask_for_mask = mask_method(self.env)
        if command & SCORE:
            unscale_rewards(self.env)
            self._scores = True
            self._environments.set_streams_aside()
        if command & TASK and (tasks := self._environments.description.tasks) is not None:
            set_task(self.env, tasks, self._task.tolist())

    def begin_episode(self, seed: int) -> None:
        observation, info = reset(self.env, seed)
        self._first.write(observation)
        if self._spaces.is_masked:
            self._first_mask[:] = self._mask_after("reset()", info, has_ended=False)

    def _step(self) -> bool:
        """Returns whether the episode ended."""
        try:
            result = self.env.step(self._action())
        except ValueError as error:  # Within a wrapper
            if "(expected 5, got 4)" in str(error):
                raise InputError(_NOT_FIVE) from error
            raise
        if not isinstance(result, (tuple, list)) or len(result) != 5:
            raise InputError(_NOT_FIVE)
        observation, reward, terminated, truncated, info = result
        slots = self._slots
        slots[REWARD] = reward if isinstance(reward, _NUMBERS) else one_number(reward, "the reward")
        slots[TERMINATED] = (
            terminated if isinstance(terminated, _FLAGS) else one_flag(terminated, "terminated")
        )
        slots[TRUNCATED] = truncated if isinstance(truncated, _FLAGS) else one_flag(truncated, "truncated")
        has_ended = bool(slots[TERMINATED] or slots[TRUNCATED])
        self._led_to.write(observation)
        if self._spaces.is_masked:
            self._mask[:] = self._mask_after("step()", info, has_ended=has_ended)
        return has_ended

    def _mask_after(self, source: str, info: Any, *, has_ended: bool) -> Rows:
        mask, what = mask_in(info), f"the action_mask from {source}"
        if self._ask_for_mask is not None and not has_ended:  # Some have no answer once the game is over.
            mask, what = self._ask_for_mask(), "the result of action_masks()"
        elif mask is None and not has_ended:
            raise InputError(f"this run obeys action masks, but the info from {source} has no action_mask")
        return mask_rows(mask, self._spaces.action, (), what)
