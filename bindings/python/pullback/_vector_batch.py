"""Plays a vector environment for the library, in any of Gymnasium's modes of resetting."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from pullback._core import InputError
from pullback._description import Description, Request, close, mask_in
from pullback._masks import mask_rows
from pullback._origin import name_of, unscale_rewards
from pullback._spaces import Box, checked_flags, checked_numbers
from pullback._table import (
    COMMAND,
    IS_IDLE,
    REWARD,
    SCORE,
    SEED,
    STEP,
    TERMINATED,
    TRUNCATED,
    Batch,
    Open,
    Place,
    Table,
    reader_of,
)
from pullback._vector import Vector, masks_method, spaces_of


def _reset(env: Any, seed: int) -> Any:
    is_envpool = hasattr(
        getattr(env, "unwrapped", env), "all_env_ids"
    )  # Its seeds are fixed when it is made.
    return env.reset() if is_envpool else env.reset(seed=seed)


def _masks_in(info: Any) -> Any:
    return [mask_in(each) for each in info] if isinstance(info, list) else mask_in(info)


def _gives_masks(env: Any) -> bool:
    if isinstance(spaces_of(env).action, Box):
        return False
    if masks_method(env) is not None:
        return True
    masks = _masks_in(_reset(env, 0)[1])
    return masks is not None and masks[0] is not None


class _VectorPlayer:
    def __init__(self, env: Any, description: Description, table: Table, undo: contextlib.ExitStack) -> None:
        self._env, self._vector, self._undo = env, Vector(env), undo
        self._spaces, self._shape = description.spaces, (len(table.slots),)
        self._ask_for_masks = masks_method(env) if self._spaces.is_masked else None
        size = self._spaces.observation.size
        self._led_to, self._next = table.observations[:, :, :size]
        self._masks = table.observations[:, :, size:]
        self._commands, self._seeds, self._rewards, self._terminated, self._truncated, self._is_idle = (
            table.slots[:, column] for column in (COMMAND, SEED, REWARD, TERMINATED, TRUNCATED, IS_IDLE)
        )
        self._has_idle = False
        self._actions = reader_of(self._spaces.action, table.actions, self._shape)
        self._place = Place(self._spaces.observation, self._led_to, self._shape, "step()")

    def execute(self) -> None:
        command = self._commands[0]
        self._commands.fill(0)
        if command == STEP:
            self._step()
            return
        if int(command) & SCORE:
            self._undo.callback(unscale_rewards(self._env))
        observations, info = _reset(self._env, int(self._seeds[0]))
        self._next[:] = self._first_of(observations)
        self._is_idle.fill(0)
        self._take_masks(info, np.ones(self._shape, bool))

    def _first_of(self, observations: Any) -> Any:
        return self._spaces.observation.flatten(observations, self._shape, "the observation from reset()")

    def _step(self) -> None:
        vector, shape = self._vector, self._shape
        if vector.resets_itself:
            vector.note_start_of_step()
        observations, rewards, terminated, truncated, info = self._env.step(self._actions())
        self._rewards[...] = checked_numbers(rewards, shape, "the reward")
        self._terminated[...] = terminated = checked_flags(terminated, shape, "terminated")
        self._truncated[...] = truncated = checked_flags(truncated, shape, "truncated")
        self._place.write(observations)
        if self._has_idle or self._spaces.is_masked or any(terminated.tobytes() + truncated.tobytes()):
            self._begin_episodes(terminated != 0, truncated != 0, info)
        elif vector.resets_itself:
            self._next[...] = self._led_to

    def _begin_episodes(self, terminated: Any, truncated: Any, info: Any) -> None:
        vector, ended, seen = self._vector, terminated | truncated, self._led_to.copy()
        if vector.has_idle_steps:
            # The step that was a reset ends an episode of its own, and the next begins where it led.
            was_idle = self._is_idle != 0
            self._rewards[was_idle], self._terminated[was_idle] = 0, 1
            self._is_idle[...] = ended = ended & ~was_idle
            self._has_idle = any(ended.tobytes())
        elif vector.resets_itself:
            vector.restore_last_observations(
                self._led_to, self._next, terminated, truncated, info, self._spaces.observation
            )
        self._next[...] = seen
        self._take_masks(info, ~ended | vector.resets_itself)
        if vector.needs_resets and ended.any():
            observations, info = self._env.reset(options={"reset_mask": ended.copy()})
            self._next[ended] = self._first_of(observations)[ended]
            self._take_masks(info, ended)

    def _take_masks(self, info: Any, wanted: Any) -> None:
        """An environment whose episode is over keeps its last one."""
        if not self._spaces.is_masked or not wanted.any():
            return
        masks = self._ask_for_masks() if self._ask_for_masks is not None else _masks_in(info)
        if masks is None or (
            isinstance(info, Mapping) and not np.all(info.get("_action_mask", wanted)[wanted])
        ):
            raise InputError("this run obeys action masks, but an environment's info has no action_mask")
        for row in np.flatnonzero(wanted):
            self._masks[:, row] = mask_rows(masks[row], self._spaces.action, (), "an action mask")


class Vectors:
    """Makes batches of vector environments. One that the user made is only borrowed, and stays open."""

    def __init__(self, request: Request, first: Any, *, is_borrowed: bool) -> None:
        self._request, self._is_borrowed = request, is_borrowed
        self._spare = [first]
        try:
            if request.with_tasks:
                raise InputError(
                    "this algorithm sets each environment's task, so it needs a function that makes one, and "
                    "not a vector of them"
                )
            has_idle_steps = Vector(first).has_idle_steps
            found = Description(name_of(first), spaces_of(first), None, 0, (first.num_envs, has_idle_steps))
            self.description = request.fitted(found, functools.partial(_gives_masks, first))
        except BaseException:
            self.close()
            raise

    def open(self, count: int) -> Batch:
        if not self._spare and self._is_borrowed:
            raise InputError(
                "evaluating while it trains takes a second vector environment; give a function that makes one"
            )
        env, undo = self._spare.pop() if self._spare else self._request.make(), contextlib.ExitStack()
        undo.callback(self._spare.append, env)
        if count != env.num_envs:
            undo.close()
            raise InputError(f"envs is {count}, but the vector environment has {env.num_envs}")
        if self._request.is_for_scoring:
            undo.callback(unscale_rewards(env))
        table = Table(self.description, count)
        return Batch(
            table, [_VectorPlayer(env, self.description, table, undo).execute] * count, True, undo.close
        )

    def lanes(self, _most: int, _count: int, /) -> list[Open]:
        return [self.open]

    def close(self) -> None:
        while self._spare and not self._is_borrowed:
            close(self._spare.pop())
