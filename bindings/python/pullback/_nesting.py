"""Takes a compiled function's arguments and results apart into tensors, and puts them together again."""

import dataclasses
import enum
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, TypeAlias

import numpy as np

from pullback._core import Tensor, Variable
from pullback._operands import Array, Weak, as_tensor, tensor

# How values are nested, without their tensors: the kind of value, and what else is needed to build it again.
Nesting: TypeAlias = tuple[Any, ...]


class _Identity:
    """Compares objects by which they are, where == might compare their elements."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


def _is_data(instance: Any) -> bool:
    """Whether a dataclass is a batch, and not an object with a life of its own."""
    names = {field.name for field in dataclasses.fields(instance)}
    holds_tensors = any(isinstance(getattr(instance, name), Tensor | np.ndarray) for name in names)
    return holds_tensors and getattr(instance, "__dict__", {}).keys() <= names


def take_apart(value: Any, tensors: list[Tensor], are_arguments: bool) -> Nesting:
    if isinstance(value, Tensor | float):
        tensors.append(as_tensor(value))
        return (Weak if isinstance(value, float) else type(value),)
    if isinstance(value, tuple | list):
        return type(value), *(take_apart(each, tensors, are_arguments) for each in value)
    if isinstance(value, dict):
        blank = (type(value), value.default_factory) if isinstance(value, defaultdict) else (type(value),)
        return dict, tuple(value), take_apart(list(value.values()), tensors, are_arguments), blank
    if value is None or isinstance(value, int | str | enum.Enum):
        return Hashable, type(value), value
    if (
        dataclasses.is_dataclass(value)
        and not isinstance(value, type)
        and (not are_arguments or _is_data(value))
    ):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return dataclasses.dataclass, type(value), take_apart(fields, tensors, are_arguments)
    if isinstance(value, Variable) and not are_arguments:
        tensors.append(tensor(value))
        return (Tensor,)
    if not isinstance(value, Variable) and (hasattr(value, "__array__") or hasattr(value, "__dlpack__")):
        tensors.append(tensor(value))
        return (Array if are_arguments and isinstance(value, np.ndarray | np.generic) else Tensor,)
    if are_arguments:
        return _Identity, _Identity(value)
    raise TypeError(
        "a compiled function returns tensors, arrays, numbers and strings, and tuples, lists, dicts and "
        f"dataclasses of them, but not a {type(value).__name__}"
    )


def put_together(nesting: Nesting, tensors: Iterator[Tensor]) -> Any:
    kind, *parts = nesting
    if kind is Tensor:
        return next(tensors)
    if kind is Weak or kind is Array:
        return kind(next(tensors))
    if kind is dict:
        keys, values, (mapping_type, *arguments) = parts
        mapping = mapping_type(*arguments)
        for key, value in zip(keys, put_together(values, tensors), strict=True):
            mapping[key] = value
        return mapping
    if kind is Hashable:
        return parts[1]
    if kind is _Identity:
        return parts[0].value
    if kind is dataclasses.dataclass:
        made = object.__new__(parts[0])  # Its __post_init__ has had its turn.
        for name, value in put_together(parts[1], tensors).items():
            object.__setattr__(made, name, value)
        return made
    items = [put_together(part, tensors) for part in parts]
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def _parts(nesting: Nesting) -> Iterator[Any]:
    for part in nesting:
        yield from _parts(part) if isinstance(part, tuple) else (part,)


def objects_in(nesting: Nesting) -> list[Any]:
    """The arguments that are passed on as they are, and the classes of the rest."""
    parts = list(_parts(nesting))
    classes = [part for part in parts if isinstance(part, type) and part is not _Identity]
    return classes + [part.value for part in parts if isinstance(part, _Identity)]


def members_of(value: Any) -> list[Any]:
    """All that `take_apart` looks at, which shows whether a function has changed its arguments."""
    if isinstance(value, dict):
        return [each for pair in value.items() for each in (pair[0], *members_of(pair[1]))]
    if isinstance(value, tuple | list):
        return [each for item in value for each in members_of(item)]
    if dataclasses.is_dataclass(value) and not isinstance(value, type) and _is_data(value):
        return members_of([getattr(value, field.name) for field in dataclasses.fields(value)])
    return [value]


def has_floats(nesting: Nesting) -> bool:
    return any(part is Weak for part in _parts(nesting))


def has_stand_ins(nesting: Nesting) -> bool:
    """Whether tensors take the place of arrays or numbers, or a class of dict has to be made again."""
    return any(
        part is Array
        or part is Weak
        or (isinstance(part, type) and part is not dict and dict in part.__mro__)
        for part in _parts(nesting)
    )
