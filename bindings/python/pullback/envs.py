"""The built-in environments, for Gymnasium.

Importing this registers each under the namespace pullback, as in gymnasium.make("pullback/PointMass2D").
"""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pullback import _core
from pullback._core import Generator, InputError, Tensor
from pullback._spaces import Box
from pullback._tensor_env import TensorEnv

__all__ = ["BuiltIn", "BuiltInWithTasks", "InTensors", "make"]


def _for_gymnasium(space: _core.Space) -> gymnasium.Space[Any]:
    if space.choices > 0:
        return gymnasium.spaces.Discrete(space.choices)
    return gymnasium.spaces.Box(np.array(space.low, np.float32), np.array(space.high, np.float32))


def _checked(value: Any, space: gymnasium.Space[Any], what: str) -> list[float]:
    row = Box(space.shape or ()).flatten(value, (), what)
    is_choice = isinstance(space, gymnasium.spaces.Discrete)
    if not np.isfinite(row).all() or (is_choice and not (row[0].is_integer() and int(row[0]) in space)):
        raise InputError(f"{what} is {value}, but its space is {space}")
    return list(map(float, row))


class BuiltIn(gymnasium.Env[NDArray[np.float32], Any]):
    """A built-in environment, without its time limit. `make` adds that."""

    def __init__(self, name: str, render_mode: None = None) -> None:
        if render_mode is not None:
            raise InputError("the built-in environments do not render; a run's report shows an episode")
        self._simulator = _core.Simulator(name)
        self._has_begun = False
        self.observation_space = _for_gymnasium(self._simulator.spec.observation)
        self.action_space = _for_gymnasium(self._simulator.spec.action)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        self._has_begun = True
        return np.array(self._simulator.reset(int(self.np_random.integers(2**63))), np.float32), {}

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        if not self._has_begun:
            raise gymnasium.error.ResetNeeded("call reset() before the first step, and after set_task()")
        observation, *outcome = self._simulator.step(_checked(action, self.action_space, "the action"))
        reward, terminated, truncated = outcome
        return np.array(observation, np.float32), reward, bool(terminated), bool(truncated), {}


class BuiltInWithTasks(BuiltIn):
    """One that has a `task_space`."""

    def __init__(self, name: str, render_mode: None = None) -> None:
        super().__init__(name, render_mode)
        self.task_space = _for_gymnasium(self._simulator.spec.task)

    def set_task(self, task: ArrayLike) -> None:
        """Chooses the task for all the episodes that follow. Call `reset` next."""
        self._simulator.set_task(_checked(task, self.task_space, "the task"))
        self._has_begun = False


class InTensors(TensorEnv):
    """A built-in tensor environment, such as "Quadrotor", to differentiate through or to subclass."""

    def __init__(self, name: str) -> None:
        simulator = _core.Simulator(name)
        if (members := simulator.in_tensors) is None:
            raise InputError(f"the built-in {name} is not written in tensors")
        self._members, spec = members, simulator.spec
        self.observation_space, self.action_space = map(_for_gymnasium, (spec.observation, spec.action))
        self.max_steps = spec.max_steps
        if spec.task.low:
            self.task_space = _for_gymnasium(spec.task)

    def reset(self, generator: Generator, count: int) -> Tensor:
        return self._members.reset(generator, count)

    def observe(self, state: Tensor) -> Tensor:
        return self._members.observe(state)

    def step(self, state: Tensor, action: Tensor, generator: Generator) -> tuple[Tensor, Tensor, Tensor]:
        return self._members.step(state, action, generator)

    def set_task(self, state: Tensor, task: Tensor) -> Tensor:
        return self._members.set_task(state, task)


def make(name: str, **options: Any) -> gymnasium.Env[Any, Any]:
    """The same as gymnasium.make("pullback/" + name)."""
    _core.Simulator(name)  # Its refusal names the nearest environment, or the library that is missing.
    return gymnasium.make(f"pullback/{name}", **options)


def _register() -> None:
    for name in _core.built_in_environments():
        try:
            spec = _core.Simulator(name).spec
        except InputError:  # This build has no Box2D.
            continue
        kind = BuiltInWithTasks if spec.task.low else BuiltIn
        gymnasium.register(
            f"pullback/{name}",
            f"{__name__}:{kind.__name__}",
            max_episode_steps=spec.max_steps or None,
            kwargs={"name": name},
        )


_register()
