"""Gymnasium's spaces, as the flat rows of float32 that the library works on.

These classes are plain data, so a trained policy acts without Gymnasium.
"""

import dataclasses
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

OLD_GYM = "this looks like the old Gym API, which the package shimmy converts to Gymnasium's"
_FLAT_KINDS = "a Box, a Discrete, a MultiDiscrete or a MultiBinary"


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


def _not_a_flag(value: Any, what: str) -> InputError:
    """It is most likely the reward, out of its place."""
    return InputError(f"step() must return true or false as {what}, after the reward, not {value!r:.200}")


def one_flag(value: Any, what: str) -> Any:
    if (number := one_number(value, what)) not in (0, 1):
        raise _not_a_flag(value, what)
    return number


def checked_flags(value: Any, shape: Shape, what: str) -> NDArray[Any]:
    flags = checked_numbers(value, shape, what)
    if flags.dtype.kind != "b" and ((flags != 0) & (flags != 1)).any():
        raise _not_a_flag(value, what)
    return flags


def checked_numbers(value: Any, shape: Shape, what: str) -> NDArray[Any]:
    array = value if type(value) is np.ndarray else _as_array(value)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{what} must be numbers of shape {shape}, but is {value!r:.200}")
    if array.shape != shape:
        raise InputError(f"{what} has shape {array.shape}, but its space has shape {shape}")
    return array


@dataclasses.dataclass(frozen=True)
class Box:
    shape: Shape
    dtype: str = "float32"
    # Flat. An observation's have one value if all are the same.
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
            checked_numbers(value, batch + self.shape, what)
            .astype(np.float32, order="C")
            .reshape(*batch, self.size)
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
    is_one_hot: bool = True
    """As Gymnasium flattens it. A policy from C++ may take the number itself."""

    @property
    def size(self) -> int:
        return self.n if self.is_one_hot else 1

    def batch_of(self, value: Any) -> Shape:
        return _as_array(value).shape

    def flatten(self, value: Any, batch: Shape, what: str) -> Rows:
        if (
            self.is_one_hot
            and not batch
            and isinstance(value, int | np.integer)
            and 0 <= int(value) - self.start < self.n
        ):
            row = np.zeros(self.n, np.float32)
            row[int(value) - self.start] = 1
            return row
        chosen = checked_numbers(value, batch, what)[..., None]
        is_chosen = chosen == np.arange(self.start, self.start + self.n)
        if not is_chosen.any(axis=-1).all():
            raise InputError(
                f"{what} is {value}, but its space has {self.start} to {self.start + self.n - 1}"
            )
        rows: Rows = (is_chosen if self.is_one_hot else chosen).astype(np.float32)
        return rows

    def unflatten(self, rows: Any, batch: Shape = ()) -> Any:
        return np.array(rows, np.int64).reshape(batch) if batch else int(rows[0])

    def native(self) -> _core.Space:
        """The library numbers tasks from 0."""
        return _core.Space.discrete(self.n)


@dataclasses.dataclass(frozen=True)
class Choices:
    """A MultiDiscrete or a MultiBinary."""

    shape: Shape
    dtype: str
    each: tuple[Discrete, ...]
    is_binary: bool = False

    @staticmethod
    def binary(shape: Shape) -> "Choices":
        return Choices(shape, "int8", (Discrete(2, is_one_hot=False),) * math.prod(shape), is_binary=True)

    @property
    def size(self) -> int:
        return sum(choice.size for choice in self.each)

    def batch_of(self, value: Any) -> Shape:
        return Box(self.shape).batch_of(value)

    def flatten(self, value: Any, batch: Shape, what: str) -> Rows:
        chosen = Box(self.shape).flatten(value, batch, what)
        if self.is_binary and ((chosen == 0) | (chosen == 1)).all():
            return chosen
        pairs = enumerate(self.each)
        return np.concatenate([one.flatten(chosen[..., i], batch, f"{what}[{i}]") for i, one in pairs], -1)

    def unflatten(self, rows: Any, batch: Shape = ()) -> NDArray[Any]:
        return np.array(rows, self.dtype).reshape(batch + self.shape)


@dataclasses.dataclass(frozen=True)
class Parts:
    """A Dict or a Tuple, whose keys are then positions."""

    keys: tuple[str | int, ...]
    parts: tuple["Space", ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def batch_of(self, value: Any) -> Shape:
        return self.parts[0].batch_of(self.items(value, "the observation")[0])

    def flatten(self, value: Any, batch: Shape, what: str) -> Rows:
        triples = zip(self.keys, self.parts, self.items(value, what), strict=True)
        return np.concatenate(
            [part.flatten(item, batch, f"{what}[{key!r}]") for key, part, item in triples], -1
        )

    def items(self, value: Any, what: str) -> list[Any]:
        try:
            if len(value) == len(self.keys):
                return [value[key] for key in self.keys]
        except (KeyError, IndexError, TypeError):
            pass
        given = f"has {list(value)}" if isinstance(value, Mapping) else f"is {value!r:.200}"
        raise InputError(f"{what} must have the entries {list(self.keys)}, but {given}")


Action: TypeAlias = Box | Discrete | Choices
Space: TypeAlias = Action | Parts


def floats_in(space: Action) -> int:
    """As an action or a task, where a choice is its number."""
    return 1 if isinstance(space, Discrete) else math.prod(space.shape)


def _refusal(space: object, what: str, supported: str) -> InputError:
    if type(space).__module__.partition(".")[0] == "gym":
        return InputError(f"{what} is from gym; {OLD_GYM}")
    return InputError(f"{what} is a {type(space).__name__}, but must be {supported}")


def _in_short(bounds: NDArray[Any]) -> tuple[float, ...]:
    flat = bounds.astype(float).ravel()
    flat[abs(flat) > 1e30] *= math.inf  # Some environments write the largest float where they mean infinity.
    return tuple((flat[:1] if (flat == flat[:1]).all() else flat).tolist())


def observed(space: Any, what: str) -> Space:
    from gymnasium import spaces

    if isinstance(space, spaces.Box):
        return Box(space.shape, np.dtype(space.dtype).name, _in_short(space.low), _in_short(space.high))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return chosen_from(space, what)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: dict[Any, Any] = dict(
            space.spaces if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        )
        if not parts:
            raise InputError(f"{what} is an empty {type(space).__name__}")
        keys = tuple(key if isinstance(key, str) else operator.index(key) for key in parts)
        return Parts(keys, tuple(observed(parts[key], f"{what}[{key!r}]") for key in keys))
    raise _refusal(space, what, f"{_FLAT_KINDS}, or a Dict or Tuple of those; see FlattenObservation")


def chosen_from(space: Any, what: str) -> Action:
    """A space of actions or of tasks."""
    from gymnasium import spaces

    if isinstance(space, spaces.Box):
        low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        if space.low.dtype.kind == "i":  # An infinite bound became the type's limit, no scale to explore on.
            low[~np.ravel(space.bounded_below)], high[~np.ravel(space.bounded_above)] = -math.inf, math.inf
        return Box(space.shape, np.dtype(space.dtype).name, tuple(low.tolist()), tuple(high.tolist()))
    if isinstance(space, spaces.Discrete):
        return Discrete(int(space.n), int(space.start))
    if isinstance(space, spaces.MultiBinary):
        return Choices.binary(space.shape)
    if isinstance(space, spaces.MultiDiscrete):
        each = map(Discrete, space.nvec.ravel().tolist(), space.start.ravel().tolist())
        return Choices(space.shape, np.dtype(space.dtype).name, tuple(each))
    raise _refusal(space, what, _FLAT_KINDS)
