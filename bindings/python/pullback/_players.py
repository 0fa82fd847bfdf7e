"""Plays Gymnasium environments for the library, which counts their steps and decides when to reset them."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from pullback import _core
from pullback._core import InputError
from pullback._origin import Origin, name_of, refuse_statistics, unscale_rewards
from pullback._spaces import OLD_GYM, Box, Discrete, Rows, chosen_from, one_number
from pullback._spec import Spaces, without_bounds

MakeEnvironment: TypeAlias = Callable[[], Any]
Transition: TypeAlias = tuple[Rows, float, bool, bool]


def _attribute(env: Any, name: str) -> Any:
    """Gymnasium's wrappers do not pass on what they do not know."""
    try:
        return env.get_wrapper_attr(name) if hasattr(env, "get_wrapper_attr") else getattr(env, name)
    except AttributeError:
        return None


def mask_method(env: Any) -> Callable[[], Any] | None:
    method = _attribute(env, "action_masks")
    return method if callable(method) else None


def mask_in(info: Any) -> Any:
    return info.get("action_mask") if isinstance(info, Mapping) else None


@dataclasses.dataclass(frozen=True)
class Description:
    name: str
    spaces: Spaces
    tasks: Box | Discrete | None
    max_steps: int

    @staticmethod
    def of(env: Any, with_tasks: bool) -> "Description":
        if hasattr(env, "num_envs"):
            raise InputError(
                f"the function returned a {type(env).__name__}, but must return one environment and not a "
                "vector of them; the options envs and workers say how many there are, and where"
            )
        for needed in ("observation_space", "action_space", "reset", "step"):
            if not hasattr(env, needed):
                raise InputError(f"the function returned a {type(env).__name__}, which has no {needed}")
        refuse_statistics(env)
        spaces = Spaces.of(env.observation_space, env.action_space, Origin.of(env))
        parameters = inspect.signature(env.reset).parameters
        if "seed" not in parameters and all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            raise InputError(f"reset() takes no seed, as in {OLD_GYM}")
        if not with_tasks:
            return Description(name_of(env), spaces, None, 0)
        if _attribute(env, "task_space") is None or not callable(_attribute(env, "set_task")):
            raise InputError("this algorithm needs an environment with a task_space and set_task(task)")
        tasks = chosen_from(_attribute(env, "task_space"), "the task space")
        if not isinstance(tasks, Box | Discrete):
            raise InputError("the task space must be a Box or a Discrete")
        limit = _attribute(env, "_max_episode_steps")  # TimeLimit has no public name for it.
        return Description(name_of(env), spaces, tasks, int(limit or 0))

    def native(self) -> _core.Spec:
        spec = self.spaces.native()
        spec.max_steps = self.max_steps
        if self.tasks is not None:
            spec.task = self.tasks.native()
        return spec


@dataclasses.dataclass(frozen=True)
class Request:
    """What a run asks of its environments."""

    make: MakeEnvironment
    with_tasks: bool
    like: Spaces | None = None
    """Those of stored weights, whose parts may be in another order."""
    is_for_scoring: bool = False
    is_same_run: bool = False
    """A run goes on with masks, or without, as it began."""


class Environments:
    """All that one process has open of a kind of environment. The first is made at once, to be described."""

    def __init__(self, request: Request, description: Description | None = None) -> None:
        self._request = request
        self._open: dict[int, Any] = {}  # By the identity of what is within the wrappers
        self._spare = [] if description else [request.make()]
        try:
            self.description = description or self._describe(self._spare[0])
        except BaseException:
            self.close()
            raise

    def _describe(self, env: Any) -> Description:
        found = Description.of(env, self._request.with_tasks)
        like = self._request.like
        is_masked = like.is_masked if like and self._request.is_same_run else _gives_masks(env, found)
        spaces = dataclasses.replace(found.spaces.in_order_of(like), is_masked=is_masked)
        return dataclasses.replace(found, spaces=spaces)

    def player(self) -> "Player":
        return Player(self)

    def open(self) -> Any:
        env = self._spare.pop() if self._spare else self._request.make()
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

    def release(self, env: Any) -> None:
        if self._open.pop(_identity(env), None) is not None:
            _close(env)

    def close(self) -> None:
        while self._spare or self._open:
            _close(self._spare.pop() if self._spare else self._open.popitem()[1])


def _gives_masks(env: Any, description: Description) -> bool:
    """Only a reset can show whether there is one in the info."""
    if isinstance(description.spaces.action, Box):
        return False
    if mask_method(env) is not None:
        return True
    if (tasks := description.tasks) is not None:
        _set_task(env, tasks, [0] if isinstance(tasks, Discrete) else np.clip(0, tasks.low, tasks.high))
    return mask_in(_reset(env, 0)[1]) is not None


def _set_task(env: Any, tasks: Box | Discrete, task: Any) -> None:
    chosen = tasks.unflatten(task)  # The library numbers tasks from 0.
    _attribute(env, "set_task")(chosen + tasks.start if isinstance(tasks, Discrete) else chosen)


def _reset(env: Any, seed: int) -> tuple[Any, dict[str, Any]]:
    result = env.reset(seed=seed)
    if not isinstance(result, tuple) or len(result) != 2 or not isinstance(result[1], dict):
        raise InputError(f"reset() did not return (observation, info), as in {OLD_GYM}")
    return result


def _identity(env: Any) -> int:
    return id(getattr(env, "unwrapped", env))


def _close(env: Any) -> None:
    if hasattr(env, "close"):
        env.close()


class Player:
    """One environment, which is made when it is first needed. binding/environments.cpp calls this."""

    def __init__(self, environments: Environments) -> None:
        self._environments = environments
        self._description = environments.description
        self._env: Any = None
        self._ask_for_mask: Callable[[], Any] | None = None

    def _opened(self) -> Any:
        if self._env is None:
            self._env = self._environments.open()
            self._ask_for_mask = mask_method(self._env)
        return self._env

    def set_task(self, task: list[float]) -> None:
        assert self._description.tasks is not None
        _set_task(self._opened(), self._description.tasks, task)

    def _with_mask(self, rows: Rows, info: Any, source: str, *, has_ended: bool = False) -> Rows:
        spaces = self._description.spaces
        if not spaces.is_masked:
            return rows
        mask = mask_in(info)
        if self._ask_for_mask is not None and not has_ended:  # Some have no answer once the game is over.
            return spaces.with_mask(rows, self._ask_for_mask(), "the result of action_masks()")
        if mask is None and not has_ended:
            raise InputError(f"this run obeys action masks, but the info from {source} has no action_mask")
        return spaces.with_mask(rows, mask, f"the action_mask from {source}")

    def reset(self, seed: int) -> Rows:
        observation, info = _reset(self._opened(), seed)
        rows = self._description.spaces.observation.flatten(observation, (), "the observation from reset()")
        return self._with_mask(rows, info, "reset()")

    def step(self, action: list[float]) -> Transition:
        spaces = self._description.spaces
        result = self._env.step(spaces.action.unflatten(action))
        if not isinstance(result, tuple | list) or len(result) != 5:
            raise InputError(
                f"step() did not return (observation, reward, terminated, truncated, info), as in {OLD_GYM}"
            )
        observation, reward, terminated, truncated, info = result
        rows = spaces.observation.flatten(observation, (), "the observation from step()")
        reward = float(reward if isinstance(reward, float) else one_number(reward, "the reward"))
        ended = terminated if isinstance(terminated, bool) else bool(one_number(terminated, "terminated"))
        cut = truncated if isinstance(truncated, bool) else bool(one_number(truncated, "truncated"))
        if spaces.is_masked:
            rows = self._with_mask(rows, info, "step()", has_ended=ended or cut)
        return rows, reward, ended, cut

    def close(self) -> None:
        self._environments.release(self._env)
