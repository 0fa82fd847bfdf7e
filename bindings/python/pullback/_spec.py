"""An environment's two spaces, as files store them and as they are compared."""

import dataclasses
import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pullback import _core
from pullback._core import InputError
from pullback._masks import alternatives, mask_rows
from pullback._origin import Origin
from pullback._spaces import Action, Box, Choices, Discrete, Parts, Rows, Space, chosen_from, observed


def _written(space: Space) -> dict[str, Any]:
    """As docs/files.md has it."""
    if isinstance(space, Discrete):
        return {"kind": "discrete", "n": space.n, "start": space.start}
    if isinstance(space, Choices) and space.is_binary:
        return {"kind": "multi_binary", "shape": space.shape}
    if isinstance(space, Choices):
        ranges = {"n": [one.n for one in space.each], "start": [one.start for one in space.each]}
        return {"kind": "multi_discrete", "shape": space.shape, "dtype": space.dtype, **ranges}
    if isinstance(space, Parts):
        return {"kind": "parts", "keys": space.keys, "parts": [_written(part) for part in space.parts]}
    low, high = ([None if math.isinf(bound) else bound for bound in side] for side in (space.low, space.high))
    return {"kind": "box", "shape": space.shape, "dtype": space.dtype, "low": low, "high": high}


def _read(fields: dict[str, Any]) -> Space:
    """The library has checked them."""
    is_one_hot = fields.get("one_hot", True)
    if fields["kind"] == "discrete":
        return Discrete(fields["n"], fields["start"], is_one_hot)
    if fields["kind"] == "parts":
        return Parts(tuple(fields["keys"]), tuple(map(_read, fields["parts"])))
    shape = tuple(fields["shape"])
    if fields["kind"] == "multi_binary":
        return Choices.binary(shape)
    if fields["kind"] == "multi_discrete":
        pairs = zip(fields["n"], fields["start"], strict=True)
        return Choices(shape, fields["dtype"], tuple(Discrete(n, start, is_one_hot) for n, start in pairs))
    low = tuple(-math.inf if bound is None else bound for bound in fields["low"])
    high = tuple(math.inf if bound is None else bound for bound in fields["high"])
    return Box(shape, fields["dtype"], low, high)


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
    if isinstance(space, Choices):
        ranges = [(one.start, one.start + one.n - 1) for one in space.each]
        return f"{space.dtype}{list(space.shape)} choices within {ranges!s:.200}"
    bounds = f" from {list(space.low)!s:.100} to {list(space.high)!s:.100}" if space.low else ""
    return f"{space.dtype}{list(space.shape)}{bounds}"


def _changes(before: Space, now: Space, what: str) -> Iterator[str]:
    if isinstance(before, Parts) and isinstance(now, Parts) and before.keys == now.keys:
        for key, old, new in zip(now.keys, before.parts, now.parts, strict=True):
            yield from _changes(old, new, f"{what}[{key!r}]")
    elif before != now:
        yield f"{what} had {_in_words(before)}, but this environment has {_in_words(now)}"


@dataclasses.dataclass(frozen=True)
class Spaces:
    observation: Space
    action: Action
    origin: Origin | None = None
    is_masked: bool = False

    @staticmethod
    def of(observation_space: Any, action_space: Any, origin: Origin | None = None) -> "Spaces":
        observation = observed(observation_space, "the observation space")
        return Spaces(observation, chosen_from(action_space, "the action space"), origin)

    @staticmethod
    def from_json(spaces: str, stored_origin: bytes = b"", source: object = "") -> "Spaces":
        fields = json.loads(spaces)
        observation, action = _read(fields["observation"]), _read(fields["action"])
        try:
            if isinstance(action, Parts):
                raise TypeError("an action cannot have parts")
            origin = json.loads(stored_origin or b"null")
            return Spaces(
                observation,
                action,
                None if origin is None else Origin.from_fields(origin),
                fields.get("masked", False),
            )
        except (KeyError, ValueError, TypeError, RecursionError) as error:
            raise InputError(f"what {source} says of its environment is damaged: {error!r:.200}") from None

    @property
    def row_size(self) -> int:
        """The floats of an observation and its mask."""
        return self.observation.size + (sum(alternatives(self.action)) if self.is_masked else 0)

    def to_json(self) -> str:
        observation, action = _written(self.observation), _written(self.action)
        masked = {"masked": True} if self.is_masked else {}
        return json.dumps({"version": 1, "observation": observation, "action": action, **masked})

    def with_mask(self, rows: Rows, mask: Any, what: str = "the mask") -> Rows:
        """Flattened observations, as the library takes them."""
        if not self.is_masked:
            return rows
        return np.concatenate([rows, mask_rows(mask, self.action, rows.shape[:-1], what)], -1)

    def native(self) -> _core.Spec:
        return _core.Spec(self.to_json(), json.dumps(self.origin and dataclasses.asdict(self.origin)))

    def in_order_of(self, other: "Spaces | None") -> "Spaces":
        """With the parts of its observation joined as another's are, if they have the same names."""
        if other is None:
            return self
        return dataclasses.replace(self, observation=_in_order_of(self.observation, other.observation))

    def differences(self, now: "Spaces") -> Iterator[tuple[str, str]]:
        """What has changed, by name and in words. No weights could fit a change that has no name."""
        fits = without_bounds(self.observation) == without_bounds(now.observation)
        before, after = self.observation, now.observation
        if self.origin is None:  # Release 0.1 recorded neither that, nor these bounds and types.
            before, after = without_bounds(before), without_bounds(after)
        for change in _changes(before, after, "its observation"):
            yield "observation_space" if fits else "", change
        for change in _changes(self.action, now.action, "its action"):
            yield "", change
