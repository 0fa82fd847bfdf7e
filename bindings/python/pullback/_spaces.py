"""Gymnasium's spaces, as the flat rows of float32 that the library works on.

These classes are plain data, so a trained policy acts without Gymnasium.
"""

import dataclasses
import json
import math
import operator
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pullback import _core
from pullback._core import InputError
from pullback._origin import Origin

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
    # Flat. An observation's have one value if all are the same, and none if they are not known.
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
        return _core.Space.box(self.low, self.high, not self.dtype.startswith("float"))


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
        return np.array(rows, np.int64).reshape(batch) if batch else int(rows[0])

    def native(self) -> _core.Space:
        return _core.Space.discrete(self.n, self.start)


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


def _in_short(bounds: NDArray[Any]) -> tuple[float, ...]:
    flat = bounds.astype(float).ravel()
    flat[abs(flat) > 1e30] *= math.inf  # Some environments write the largest float where they mean infinity.
    return tuple((flat[:1] if (flat == flat[:1]).all() else flat).tolist())


def _observed(space: Any, what: str) -> Space:
    from gymnasium import spaces

    if isinstance(space, spaces.Box):
        return Box(space.shape, np.dtype(space.dtype).name, _in_short(space.low), _in_short(space.high))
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
        return Discrete(space.choices, int(space.low[0]))
    return Box(
        (len(space.low),), "int64" if space.is_integer else "float32", tuple(space.low), tuple(space.high)
    )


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


def _in_order_of(space: Space, other: Space) -> Space:
    if not (isinstance(space, Parts) and isinstance(other, Parts) and set(space.keys) == set(other.keys)):
        return space
    parts = dict(zip(space.keys, space.parts, strict=True))
    return Parts(other.keys, tuple(map(_in_order_of, map(parts.__getitem__, other.keys), other.parts)))


def without_bounds(space: Space) -> Space:
    """All that flattening depends on."""
    if isinstance(space, Parts):
        return Parts(space.keys, tuple(map(without_bounds, space.parts)))
    return Box(space.shape) if isinstance(space, Box) else space


def _in_words(space: Space) -> str:
    if isinstance(space, Parts):
        return f"the parts {list(space.keys)}"
    if isinstance(space, Discrete):
        return f"{space.n} choices from {space.start}"
    bounds = f" from {list(space.low)!s:.100} to {list(space.high)!s:.100}" if space.low else ""
    return f"{space.dtype}{list(space.shape)}{bounds}"


def _changes(before: Space, now: Space, what: str) -> Iterator[str]:
    if isinstance(before, Parts) and isinstance(now, Parts) and before.keys == now.keys:
        for key, old, new in zip(now.keys, before.parts, now.parts, strict=True):
            yield from _changes(old, new, f"{what}[{key!r}]")
    elif before != (without_bounds(now) if isinstance(before, Box) and not before.low else now):
        yield f"{what} had {_in_words(before)}, but this environment has {_in_words(now)}"


@dataclasses.dataclass(frozen=True)
class Spaces:
    observation: Space
    action: Box | Discrete
    origin: Origin | None = None

    @staticmethod
    def of(observation_space: Any, action_space: Any, origin: Origin | None = None) -> "Spaces":
        observation = _observed(observation_space, "the observation space")
        return Spaces(observation, chosen_from(action_space, "the action space"), origin)

    @staticmethod
    def from_json(text: bytes) -> "Spaces":
        fields = json.loads(text)
        if fields["version"] > _FILE_VERSION:
            raise InputError(
                f"it has version {fields['version']}, and this pullback reads up to {_FILE_VERSION}"
            )
        action = _read(fields["action"])
        if isinstance(action, Parts):
            raise TypeError("an action cannot have parts")
        origin = fields.get("environment")
        return Spaces(_read(fields["observation"]), action, origin and Origin.from_fields(origin))

    def to_json(self) -> str:
        fields = {
            "version": _FILE_VERSION,
            "observation": _written(self.observation),
            "action": _written(self.action),
        }
        return json.dumps(fields | {"environment": self.origin and dataclasses.asdict(self.origin)})

    def native(self) -> _core.Spec:
        size = self.observation.size
        observation = _core.Space.box([-math.inf] * size, [math.inf] * size, False)
        return _core.Spec(observation, self.action.native(), self.to_json())

    def in_order_of(self, other: "Spaces | None") -> "Spaces":
        """With the parts of its observation joined as another's are, if they have the same names."""
        if other is None:
            return self
        return dataclasses.replace(self, observation=_in_order_of(self.observation, other.observation))

    def differences(self, now: "Spaces") -> Iterator[tuple[str, str]]:
        """What has changed, by name and in words. No weights could fit a change that has no name."""
        fits = without_bounds(self.observation) == without_bounds(now.observation)
        for change in _changes(self.observation, now.observation, "its observation"):
            yield "observation_space" if fits else "", change
        for change in _changes(self.action, now.action, "its action"):
            yield "", change
