"""Plays Gymnasium environments for the library, which counts their steps and decides when to reset them."""

import dataclasses
import inspect
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from pullback import _core
from pullback._core import InputError
from pullback._spaces import OLD_GYM, Box, Discrete, Rows, Spaces, chosen_from, one_number

MakeEnvironment: TypeAlias = Callable[[], Any]
Transition: TypeAlias = tuple[Rows, float, bool, bool]


def _attribute(env: Any, name: str) -> Any:
    """Gymnasium's wrappers do not pass on what they do not know."""
    try:
        return env.get_wrapper_attr(name) if hasattr(env, "get_wrapper_attr") else getattr(env, name)
    except AttributeError:
        return None


def _name_of(env: Any) -> str:
    """Its id, and after that whatever sets it apart from what gymnasium.make gives for the id alone."""
    import gymnasium

    spec = getattr(env, "spec", None)
    if not isinstance(spec, gymnasium.envs.registration.EnvSpec):
        parts = [type(getattr(env, "unwrapped", env)).__name__]
        parts += ["own"] * (parts[0] in _core.built_in_environments())  # A class's name earns no preset.
    else:
        registered = gymnasium.registry.get(spec.id, spec)
        usual = {name: repr(value) for name, value in registered.kwargs.items()}
        changed = [name for name, value in spec.kwargs.items() if repr(value) != usual.get(name)]
        parts = [spec.id, *(name for name in changed if name != "render_mode")]
        parts += ["TimeLimit"] * (spec.max_episode_steps != registered.max_episode_steps)
        watchers = {"RecordEpisodeStatistics", "RecordVideo", "Monitor"}
        parts += [wrapper.name for wrapper in spec.additional_wrappers if wrapper.name not in watchers]
    return "python." + re.sub(r"[^A-Za-z0-9._+-]", "_", "+".join(parts))[:100]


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
        spaces = Spaces.of(env.observation_space, env.action_space)
        parameters = inspect.signature(env.reset).parameters
        if "seed" not in parameters and all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            raise InputError(f"reset() takes no seed, as in {OLD_GYM}")
        if not with_tasks:
            return Description(_name_of(env), spaces, None, 0)
        if _attribute(env, "task_space") is None or not callable(_attribute(env, "set_task")):
            raise InputError(
                "MAML and SPDL need an environment with a task_space and a method set_task(task)"
            )
        limit = _attribute(env, "_max_episode_steps")  # TimeLimit has no public name for it.
        return Description(
            _name_of(env),
            spaces,
            chosen_from(_attribute(env, "task_space"), "the task space"),
            int(limit or 0),
        )

    def native(self) -> _core.Spec:
        spec = self.spaces.native()
        spec.max_steps = self.max_steps
        if self.tasks is not None:
            spec.task = self.tasks.native()
        return spec


class Environments:
    """All that one process has open of a kind of environment."""

    def __init__(self, make: MakeEnvironment, with_tasks: bool) -> None:
        self._make, self._with_tasks = make, with_tasks
        self._open: list[Any] = []
        # The one that is made to be described is the first to be played.
        self._spare = [make()]
        try:
            self.description = Description.of(self._spare[0], with_tasks)
        except InputError:
            self.close()
            raise

    def player(self) -> "Player":
        return Player(self)

    def open(self) -> Any:
        env = self._spare.pop() if self._spare else self._make()
        if any(getattr(env, "unwrapped", env) is getattr(other, "unwrapped", other) for other in self._open):
            raise InputError(
                "the function returned the same environment twice, but must make a new one each time"
            )
        self._open.append(env)
        if Spaces.of(env.observation_space, env.action_space) != self.description.spaces:
            raise InputError("the function returned environments with different spaces")
        return env

    def release(self, env: Any) -> None:
        if any(env is other for other in self._open):
            self._open = [other for other in self._open if other is not env]
            _close(env)

    def close(self) -> None:
        while remaining := self._spare or self._open:
            _close(remaining.pop())


def _close(env: Any) -> None:
    if hasattr(env, "close"):
        env.close()


class Player:
    """One environment, which is made when it is first needed. binding/environments.cpp calls this."""

    def __init__(self, environments: Environments) -> None:
        self._environments = environments
        self._description = environments.description
        self._env: Any = None

    def _opened(self) -> Any:
        if self._env is None:
            self._env = self._environments.open()
        return self._env

    def set_task(self, task: list[float]) -> None:
        assert self._description.tasks is not None
        _attribute(self._opened(), "set_task")(self._description.tasks.unflatten(task))

    def reset(self, seed: int) -> Rows:
        result = self._opened().reset(seed=seed)
        if not isinstance(result, tuple) or len(result) != 2 or not isinstance(result[1], dict):
            raise InputError(f"reset() did not return (observation, info), as in {OLD_GYM}")
        return self._description.spaces.observation.flatten(result[0], (), "the observation from reset()")

    def step(self, action: list[float]) -> Transition:
        spaces = self._description.spaces
        result = self._env.step(spaces.action.unflatten(action))
        if not isinstance(result, tuple | list) or len(result) != 5:
            raise InputError(
                f"step() did not return (observation, reward, terminated, truncated, info), as in {OLD_GYM}"
            )
        observation, reward, terminated, truncated, _ = result
        return (
            spaces.observation.flatten(observation, (), "the observation from step()"),
            float(reward if isinstance(reward, float) else one_number(reward, "the reward")),
            terminated if isinstance(terminated, bool) else bool(one_number(terminated, "terminated")),
            truncated if isinstance(truncated, bool) else bool(one_number(truncated, "truncated")),
        )

    def close(self) -> None:
        self._environments.release(self._env)
