"""Environments that are written in tensors, and their members as the library traces them."""

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _ops
from pullback._captures import Captures
from pullback._core import Error, Generator, InputError, Tensor, check_finite
from pullback._description import Description, Request
from pullback._operands import as_tensor
from pullback._origin import Origin, name_of
from pullback._spaces import Action, Box, Choices, Discrete, Parts, Space, chosen_from
from pullback._spec import Spaces


class TensorEnv:
    """All the environments of a batch at once, as pure functions of tensors with a row for each.

    They are traced once, so no Python runs while training, and they have gradients. The library resets the
    rows that finish. Give a subclass Gymnasium's `observation_space` and `action_space`, and for MAML and
    SPDL a `task_space`. Values of a space have the shapes that they have in Gymnasium's vector environments.
    """

    observation_space: Any
    action_space: Any
    max_steps: int | None = None
    """Episodes are truncated after this many steps."""

    def reset(self, generator: Generator, count: int) -> Any:
        """The state, as float32[count, n]. It holds all that changes in an episode."""
        raise InputError("a TensorEnv must define reset(self, generator, count)")

    def observe(self, state: Tensor) -> Any:
        """The observations."""
        raise InputError("a TensorEnv must define observe(self, state)")

    def step(self, state: Tensor, action: Tensor, generator: Generator) -> tuple[Any, Any, Any]:
        """The next state, reward[count] and terminated[count], which may be False for all."""
        raise InputError("a TensorEnv must define step(self, state, action, generator)")

    def set_task(self, state: Tensor, task: Tensor) -> Any:
        """With a `task_space`: writes each row's task into a state that comes from `reset`."""
        raise InputError("a TensorEnv with a task_space must define set_task(self, state, task)")


def _tensor_of(value: Any, what: str) -> Tensor:
    if value is None or isinstance(value, tuple | dict):
        raise InputError(f"{what} must be a tensor, not {value!r:.200}")
    return as_tensor(value)


def _floats(value: Any, what: str) -> Tensor:
    x = _tensor_of(value, what)
    return x if x.dtype == np.float32 else _ops.cast(x, np.float32)


def _flattened(space: Space, value: Any, count: int, what: str = "the observation") -> Tensor:
    if isinstance(space, Parts):
        triples = zip(space.keys, space.parts, space.items(value, what), strict=True)
        return _ops.concatenate(
            [_flattened(part, item, count, f"{what}[{key!r}]") for key, part, item in triples], 1
        )
    x, shape = _floats(value, what), (count,) if isinstance(space, Discrete) else (count, *space.shape)
    if x.shape != shape:
        raise InputError(f"{what} has shape {x.shape}, but its space needs {shape}")
    rows = _ops.reshape(x, (count, -1))
    if isinstance(space, Box) or (isinstance(space, Choices) and space.is_binary):
        return rows
    each = [space] if isinstance(space, Discrete) else space.each
    flags = [
        rows[:, i : i + 1] == np.arange(one.start, one.start + one.n)[None] for i, one in enumerate(each)
    ]
    for one in flags:
        check_finite(1 / one.sum(1), f"{what} is none of its space's choices, for 1 over its matches")
    return _ops.cast(_ops.concatenate(flags, 1), np.float32)


def _unflattened(space: Action, rows: Tensor) -> Tensor:
    shaped = _ops.reshape(rows, rows.shape[:1] + (() if isinstance(space, Discrete) else space.shape))
    is_float = isinstance(space, Box) and space.dtype.startswith("float")
    return shaped if is_float else _ops.cast(_ops.floor(shaped + 0.5), np.int64)


class Members:
    """Those of a `TensorEnv`, on flat rows. The library checks the shapes that are left."""

    def __init__(self, request: Request, env: TensorEnv) -> None:
        self._env = env
        self._captures: dict[str, Captures] = {}
        if hasattr(env, "action_masks"):
            raise InputError("a TensorEnv cannot have action_masks; use a Gymnasium environment")
        for needed in ["observation_space", "action_space"] + ["task_space"] * request.with_tasks:
            if not hasattr(env, needed):
                raise InputError(f"{type(env).__name__} has no {needed}")
        tasks = chosen_from(getattr(env, "task_space"), "the task space") if request.with_tasks else None  # noqa: B009
        if not isinstance(tasks, Box | Discrete | None):
            raise InputError("the task space must be a Box or a Discrete")
        spaces = Spaces.of(env.observation_space, env.action_space, Origin.of_pure(env))
        found = Description(name_of(env), spaces, tasks, operator.index(env.max_steps or 0))
        self.description = request.fitted(found, lambda: False)
        _open.add(self)

    def close(self) -> None:
        _open.discard(self)

    def require_unchanged(self) -> None:
        if any(each.have_changed() for each in self._captures.values()):
            raise InputError(
                f"something that {type(self._env).__name__} reads has changed, but its members were traced "
                "once; keep that in a Variable"
            )

    def _call(self, name: str, convert: Callable[[Any], Any], *arguments: Any) -> Any:
        """A trace would freeze whatever else changes, and no run would show it."""
        member = getattr(self._env, name)
        # The library traces twice, and the first time may fill a cache.
        is_first = name not in self._captures
        captures = self._captures[name] = Captures(member, past_obstacles=True)
        try:
            result = convert(member(*arguments))
            if captures.were_drawn_from():
                raise InputError("it draws from NumPy's or Python's streams, and not from its generator")
            if not is_first and captures.have_changed():
                raise InputError("it changes an attribute or a global; keep all that changes in the state")
        except (Error, TypeError, ValueError, IndexError) as error:
            is_read = "no value to read" in str(error)
            hint = ". The functions of NumPy and JAX read values too, so use pullback's" * is_read
            raise InputError(f"in the environment's {name}: {error}{hint}") from error
        return result

    def reset(self, generator: Generator, count: int) -> Any:
        return self._call("reset", functools.partial(_floats, what="the state"), generator, count)

    def observe(self, state: Tensor) -> Any:
        space = self.description.spaces.observation
        return self._call("observe", lambda seen: _flattened(space, seen, len(state)), state)

    def step(self, state: Tensor, actions: Tensor, generator: Generator) -> Any:
        def convert(result: Any) -> tuple[Tensor, Tensor, Tensor]:
            if not isinstance(result, tuple | list) or len(result) != 3:
                raise InputError(f"it must return (state, reward, terminated), not {result!r:.200}")
            after, reward, terminated = result
            if isinstance(reward, int | float | np.number):
                reward = np.full(len(state), reward)
            if isinstance(terminated, bool | np.bool_):
                terminated = np.full(len(state), terminated)
            return (
                _floats(after, "the state"),
                _floats(reward, "the reward"),
                _tensor_of(terminated, "terminated"),
            )

        return self._call(
            "step", convert, state, _unflattened(self.description.spaces.action, actions), generator
        )

    def set_task(self, state: Tensor, rows: Tensor) -> Any:
        space = self.description.tasks
        assert space is not None
        tasks = _unflattened(space, rows + space.start if isinstance(space, Discrete) else rows)
        return self._call("set_task", functools.partial(_floats, what="the state"), state, tasks)


_open: weakref.WeakSet[Members] = weakref.WeakSet()


def require_unchanged() -> None:
    """A user's callback may have changed what the traces have frozen."""
    for members in list(_open):
        members.require_unchanged()
