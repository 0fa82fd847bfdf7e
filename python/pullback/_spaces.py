"""Gymnasium's spaces, as the flat rows of float32 that the library works on.

These classes are plain data, so a trained policy acts without Gymnasium.
"""

import dataclasses
import json
import math
import operator
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pullback import _core
from pullback._core import InputError

Rows: TypeAlias = NDArray[np.float32]
Shape: TypeAlias = tuple[int, ...]

OLD_GYM = "the old Gym API, where Gymnasium's is needed (the package shimmy converts it)"


def _as_array(value: Any) -> NDArray[Any]:
    """What is ragged becomes an array that holds no numbers."""
    try:
        return np.asarray(value)
    except ValueError:
        return np.asarray(None)


def one_number(value: Any, what: str) -> Any:
    array = _as_array(value)
    if array.size != 1 or array.dtype.kind not in "fiub":
        raise InputError(f"step() must return one number as {what}, but returned {value!r:.200}")
    return array.item()


def _numbers(value: Any, shape: Shape, what: str) -> NDArray[Any]:
    array = _as_array(value)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{what} must be numbers of shape {shape}, but is {value!r:.200}")
    if array.shape != shape:
        raise InputError(f"{what} has shape {array.shape}, but its space has shape {shape}")
    return array


@dataclasses.dataclass(frozen=True)
class Box:
    shape: Shape
    dtype: str = "float32"
    # Flat, and only where values are produced: for actions and tasks.
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def batch_of(self, value: Any) -> Shape:
        shape: Shape = _as_array(value).shape
        return shape[: max(len(shape) - len(self.shape), 0)]

    def flatten(self, value: Any, batch: Shape, what: str) -> Rows:
        # Always a copy, because an environment may write its next observation over this one.
        return (
            _numbers(value, batch + self.shape, what).astype(np.float32, order="C").reshape(*batch, self.size)
        )

    def unflatten(self, rows: Any, batch: Shape = ()) -> NDArray[Any]:
        if self.dtype != "float32":  # Rounding to float32 may have moved the bounds outwards.
            rows = np.clip(rows if self.dtype.startswith("float") else np.rint(rows), self.low, self.high)
        if "int" in self.dtype:  # The cast would wrap around, and int64's largest value is no float.
            limits = np.iinfo(self.dtype)
            rows = np.clip(rows, float(limits.min), math.nextafter(limits.max + 1, 0))
        return np.array(rows, self.dtype).reshape(batch + self.shape)

    def native(self) -> _core.Space:
        return _core.Space.box(self.low, self.high)


@dataclasses.dataclass(frozen=True)
class Discrete:
    n: int
    start: int = 0

    @property
    def size(self) -> int:
        return self.n

    def batch_of(self, value: Any) -> Shape:
        return _as_array(value).shape

    def flatten(self, value: Any, batch: Shape, what: str) -> Rows:
        """One-hot, because a network would read an index as a quantity."""
        is_chosen = _numbers(value, batch, what)[..., None] == np.arange(self.start, self.start + self.n)
        if not is_chosen.any(axis=-1).all():
            raise InputError(
                f"{what} is {value}, but its space has {self.start} to {self.start + self.n - 1}"
            )
        rows: Rows = is_chosen.astype(np.float32)
        return rows

    def unflatten(self, rows: Any, batch: Shape = ()) -> Any:
        if batch:
            return np.array(rows, np.int64).reshape(batch) + self.start
        return int(rows[0]) + self.start

    def native(self) -> _core.Space:
        return _core.Space.discrete(self.n)


@dataclasses.dataclass(frozen=True)
class Parts:
    """A Dict or a Tuple, whose keys are then positions."""

    keys: tuple[str | int, ...]
    parts: tuple["Space", ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def batch_of(self, value: Any) -> Shape:
        return self.parts[0].batch_of(self._items(value, "the observation")[0])

    def flatten(self, value: Any, batch: Shape, what: str) -> Rows:
        triples = zip(self.keys, self.parts, self._items(value, what), strict=True)
        return np.concatenate(
            [part.flatten(item, batch, f"{what}[{key!r}]") for key, part, item in triples], -1
        )

    def _items(self, value: Any, what: str) -> list[Any]:
        try:
            if len(value) == len(self.keys):
                return [value[key] for key in self.keys]
        except (KeyError, IndexError, TypeError):
            pass
        given = f"has {list(value)}" if isinstance(value, Mapping) else f"is {value!r:.200}"
        raise InputError(f"{what} must have the entries {list(self.keys)}, but {given}")


Space: TypeAlias = Box | Discrete | Parts


def _refusal(space: object, what: str, supported: str) -> InputError:
    if type(space).__module__.partition(".")[0] == "gym":
        return InputError(f"{what} is from {OLD_GYM}")
    return InputError(f"{what} is a {type(space).__name__}, but must be {supported}")


def _observed(space: Any, what: str) -> Space:
    from gymnasium import spaces

    if isinstance(space, spaces.Box):
        return Box(space.shape)
    if isinstance(space, spaces.Discrete):
        return Discrete(int(space.n), int(space.start))
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: dict[Any, Any] = dict(
            space.spaces if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        )
        if not parts:
            raise InputError(f"{what} is an empty {type(space).__name__}")
        keys = tuple(key if isinstance(key, str) else operator.index(key) for key in parts)
        return Parts(keys, tuple(_observed(parts[key], f"{what}[{key!r}]") for key in keys))
    raise _refusal(space, what, "a Box, a Discrete, or a Dict or Tuple of those; see FlattenObservation")


def chosen_from(space: Any, what: str) -> Box | Discrete:
    """A space of actions or of tasks."""
    from gymnasium import spaces

    if isinstance(space, spaces.Box):
        low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        if space.low.dtype.kind == "i":  # An infinite bound became the type's limit, no scale to explore on.
            low[~np.ravel(space.bounded_below)], high[~np.ravel(space.bounded_above)] = -math.inf, math.inf
        return Box(space.shape, np.dtype(space.dtype).name, tuple(low.tolist()), tuple(high.tolist()))
    if isinstance(space, spaces.Discrete):
        return Discrete(int(space.n), int(space.start))
    raise _refusal(space, what, "a Box or a Discrete")


def from_native(space: _core.Space) -> Box | Discrete:
    if space.choices > 0:
        return Discrete(space.choices)
    return Box((len(space.low),), low=tuple(space.low), high=tuple(space.high))


_FILE_VERSION = 1


def _written(space: Space) -> dict[str, Any]:
    """As docs/files.md has it."""
    if isinstance(space, Discrete):
        return {"kind": "discrete", "n": space.n, "start": space.start}
    if isinstance(space, Parts):
        return {"kind": "parts", "keys": space.keys, "parts": [_written(part) for part in space.parts]}
    low, high = ([None if math.isinf(bound) else bound for bound in side] for side in (space.low, space.high))
    return {"kind": "box", "shape": space.shape, "dtype": space.dtype, "low": low, "high": high}


def _read(fields: dict[str, Any]) -> Space:
    if fields["kind"] == "discrete":
        return Discrete(fields["n"], fields["start"])
    if fields["kind"] == "parts":
        return Parts(tuple(fields["keys"]), tuple(map(_read, fields["parts"])))
    if fields["kind"] != "box":
        raise ValueError(f"no space is of the kind {fields['kind']!r}")
    low = tuple(-math.inf if bound is None else bound for bound in fields["low"])
    high = tuple(math.inf if bound is None else bound for bound in fields["high"])
    return Box(tuple(fields["shape"]), fields["dtype"], low, high)


@dataclasses.dataclass(frozen=True)
class Spaces:
    observation: Space
    action: Box | Discrete

    @staticmethod
    def of(observation_space: Any, action_space: Any) -> "Spaces":
        observation = _observed(observation_space, "the observation space")
        return Spaces(observation, chosen_from(action_space, "the action space"))

    @staticmethod
    def from_json(text: str) -> "Spaces":
        fields = json.loads(text)
        if fields["version"] > _FILE_VERSION:
            raise InputError(
                f"it has version {fields['version']}, and this pullback reads up to {_FILE_VERSION}"
            )
        action = _read(fields["action"])
        if isinstance(action, Parts):
            raise TypeError("an action cannot have parts")
        return Spaces(_read(fields["observation"]), action)

    def to_json(self) -> str:
        observation, action = _written(self.observation), _written(self.action)
        return json.dumps({"version": _FILE_VERSION, "observation": observation, "action": action})

    def native(self) -> _core.Spec:
        size = self.observation.size
        return _core.Spec(_core.Space.box([-math.inf] * size, [math.inf] * size), self.action.native())
