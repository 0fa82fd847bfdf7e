"""Finds where each step of a vector environment really led."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from pullback._core import InputError
from pullback._description import mask_method
from pullback._origin import Origin, layers_of, refuse_statistics, statistics_refusal
from pullback._spaces import Rows, Space
from pullback._spec import Spaces

_ASK_FOR = "make it with autoreset_mode=gymnasium.vector.AutoresetMode."


def _name_of(mode: Any) -> str:
    return str(getattr(mode, "value", mode))


def _arrays_in(value: Any) -> list[Any]:
    if isinstance(value, Mapping | tuple):
        return [
            each
            for part in (value.values() if isinstance(value, Mapping) else value)
            for each in _arrays_in(part)
        ]
    return [value] if isinstance(value, np.ndarray) else []


def _member(batch: Any, position: int) -> Any:
    """Of an array or a list, or of a Dict's or a Tuple's batch of them."""
    if isinstance(batch, Mapping):
        return {key: _member(part, position) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_member(part, position) for part in batch)
    return batch[position]


def _final_observation(info: Any, position: int) -> Any:
    if isinstance(info, Sequence):  # From DictInfoToList
        return info[position].get("final_obs")
    if "final_obs" not in info or ("_final_obs" in info and not info["_final_obs"][position]):
        return None
    return _member(info["final_obs"], position)


def spaces_of(env: Any) -> Spaces:
    inner = getattr(env, "unwrapped", env)
    origin = Origin.of(env) if hasattr(inner, "envs") or hasattr(inner, "all_env_ids") else None
    return Spaces.of(env.single_observation_space, env.single_action_space, origin)


def masks_method(env: Any) -> Callable[[], Any] | None:
    """What gives a mask for each of its environments."""
    inner = getattr(env, "unwrapped", env)
    if not hasattr(inner, "envs") and not hasattr(inner, "processes"):  # Gymnasium's own two
        return mask_method(env)
    return (
        partial(inner.call, "action_masks") if all(inner.call("has_wrapper_attr", "action_masks")) else None
    )


class Vector:
    """Refuses one whose steps could not be told from its resets."""

    def __init__(self, env: Any) -> None:
        import gymnasium

        if not hasattr(env, "single_action_space"):
            raise InputError(
                f"a {type(env).__name__} is not one of Gymnasium's vector environments; give the function "
                "that makes one environment instead, and their number as envs"
            )
        if getattr(env, "is_async", False):
            raise InputError(
                "this EnvPool returns only some of its environments at a time; leave out batch_size"
            )
        *wrappers, self._inner = layers_of(env)
        # Before Gymnasium 1.3, all vectors of one class of environment share their metadata.
        declared = getattr(env, "metadata", {}).get("autoreset_mode", "NextStep")
        has_own_metadata = any(getattr(each, "_metadata", None) is not None for each in wrappers)
        mode = _name_of(declared if has_own_metadata else getattr(self._inner, "autoreset_mode", declared))
        self.resets_itself, self.needs_resets = mode == "SameStep", mode == "Disabled"
        self.has_idle_steps = not self.resets_itself and not self.needs_resets
        self._is_remote = isinstance(self._inner, gymnasium.vector.AsyncVectorEnv)
        self._is_gymnasiums = self._is_remote or isinstance(self._inner, gymnasium.vector.SyncVectorEnv)
        for wrapper in wrappers:
            changes_observations = isinstance(wrapper, gymnasium.vector.VectorObservationWrapper)
            if changes_observations and self.resets_itself:
                raise InputError(
                    f"the wrapper {type(wrapper).__name__} may not reach the last observation of an episode; "
                    f"wrap each environment instead, or {_ASK_FOR}DISABLED"
                )
        refuse_statistics(env)
        if isinstance(self._inner, gymnasium.vector.SyncVectorEnv):
            for each in self._inner.envs:
                refuse_statistics(each)
        elif isinstance(self._inner, gymnasium.vector.AsyncVectorEnv):
            inner = self._inner
            if all(inner.call("has_wrapper_attr", "obs_rms")) and not (
                all(inner.call("has_wrapper_attr", "update_running_mean"))
                and not any(inner.call("update_running_mean"))
            ):
                raise statistics_refusal("NormalizeObservation")
        self._handed_out: list[Any] = []
        self._coincidences = (
            0.0  # Of a last observation with the next episode's first, while there is no other
        )

    def refuse_idle_steps(self) -> None:
        if self.has_idle_steps:
            raise InputError(
                "this vector environment resets in a step of its own, which the agent would learn from as if "
                f"it were real; give it to train(), or {_ASK_FOR}SAME_STEP"
            )

    def note_start_of_step(self) -> None:
        self._handed_out = list(getattr(self._inner, "_env_obs", ()))

    def restore_last_observations(
        self, rows: Rows, before: Rows, terminated: Any, truncated: Any, info: Any, space: Space
    ) -> None:
        """Puts them in the place of the next episodes' first. `before` are those that were acted on."""
        if not self.resets_itself:
            return
        if info is None:
            raise InputError(
                "observe() needs a vector environment's info, for the last observation of each episode"
            )
        for position in map(int, np.flatnonzero(terminated + truncated)):
            first = rows[position].copy()
            self._require_unchanged(first, position, space)
            final = _final_observation(info, position)
            if final is None:
                raise InputError(
                    f"environment {position} ended its episode and was reset, but info has no final_obs for "
                    f"it, so where its last step led is lost; keep that entry, or {_ASK_FOR}DISABLED"
                )
            rows[position] = space.flatten(final, (), "the final observation")
            has_moved = (rows[position] != before[position]).any()
            if has_moved and (
                self._was_overwritten(final, position)
                or (not terminated[position] and self._always_ends_as_it_begins(rows[position], first))
            ):
                raise InputError(
                    f"environment {position} writes every observation into the same array, so its reset "
                    f"overwrote the episode's last one; have it return a copy, or {_ASK_FOR}DISABLED"
                )

    def _require_unchanged(self, given: Rows, position: int, space: Space) -> None:
        """Whatever changed the observations on their way has not seen the last ones, in the info."""
        latest = getattr(self._inner, "_observations", getattr(self._inner, "observations", None))
        if latest is None or not self._is_gymnasiums:
            return
        with contextlib.suppress(InputError, LookupError, TypeError):  # A wrapper may change the space.
            if np.array_equal(space.flatten(_member(latest, position), (), "an observation"), given, True):
                return
        raise InputError(
            "the observations were changed after the vector environment gave them, which may not reach "
            f"the last one of an episode; wrap each environment instead, or {_ASK_FOR}DISABLED"
        )

    def _always_ends_as_it_begins(self, last: Rows, first: Rows) -> bool:
        """All that shows of a reused array in another process. Whole numbers often agree by chance."""
        chance_agreements = 16 if (last == np.rint(last)).all() else 1
        self._coincidences += 1 if self._is_remote and np.array_equal(last, first) else -math.inf
        return self._coincidences >= chance_agreements

    def _was_overwritten(self, final: Any, position: int) -> bool:
        """Whether one array held the observations before the step, after it, and after the reset."""
        if not self._handed_out:
            return False
        steps = self._handed_out[position], final, self._inner._env_obs[position]
        return any(
            np.shares_memory(before, last) and np.shares_memory(last, first)
            for before, last, first in zip(*map(_arrays_in, steps), strict=False)
        )
