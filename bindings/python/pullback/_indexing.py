"""NumPy's rules for x[...], in terms of slice and take."""

import math
import operator
from typing import Any

import numpy as np

from pullback import _core
from pullback._core import Tensor, Variable
from pullback._operands import tensor
from pullback._ops import where


def _parsed(item: Any) -> Any:
    """None, an ellipsis, a slice, an int, an array of integers or bools, or a tensor of integers."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, Tensor | Variable) and item.dtype.kind == "i":
        return tensor(item, dtype=np.int64)
    array = np.asarray(item)
    if array.size == 0 and isinstance(item, list | tuple):
        return array.astype(np.int64)
    if array.dtype.kind in "iu":
        return operator.index(array) if array.ndim == 0 else array
    if array.dtype.kind == "b" and array.ndim > 0:
        return array
    raise IndexError(
        f"an index is an integer, a slice, None, ... or an array of integers or bools, not {item!r}"
    )


def _is_mask(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind == "b"


def _one_for_each_axis(items: list[Any], shape: tuple[int, ...]) -> list[Any]:
    """Spells out the ellipsis and the masks, and checks each index that can be read."""
    ellipses = sum(item is Ellipsis for item in items)
    used = sum(item.ndim if _is_mask(item) else item is not None for item in items) - ellipses
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis")
    if used > len(shape):
        raise IndexError(f"there are {used} indices for a tensor of shape {shape}")
    spelled: list[Any] = []
    for item in items if ellipses else [*items, Ellipsis]:
        axis = sum(each is not None for each in spelled)
        if item is Ellipsis:
            spelled += [slice(None)] * (len(shape) - used)
        elif _is_mask(item):
            if item.shape != shape[axis : axis + item.ndim]:
                raise IndexError(f"a mask of shape {item.shape} does not fit shape {shape} at axis {axis}")
            spelled += item.nonzero()
        elif isinstance(item, int | np.ndarray) and np.any((item < -shape[axis]) | (item >= shape[axis])):
            raise IndexError(f"index {item} is out of range for axis {axis} of shape {shape}")
        else:
            spelled.append(item)
    return spelled


def _sliced(x: Tensor, axis: int, item: slice) -> Tensor:
    start, stop, step = item.indices(x.shape[axis])
    if step == 1:
        return _core.slice(x, axis, start, stop)
    return _core.take(x, tensor(np.arange(start, stop, step), device=x.device), axis)


def _gathered(x: Tensor, indices: dict[int, Tensor], place: int) -> Tensor:
    """Indexes several axes at once, and puts the indices' shape at `place` among the other axes."""
    try:
        shape = np.broadcast_shapes(*(each.shape for each in indices.values()))
    except ValueError as error:
        raise IndexError(f"the indices do not fit each other: {error}") from None
    count = math.prod(x.shape[axis] for axis in indices)
    flat, is_valid = tensor(0, device=x.device), tensor(True, device=x.device)
    for axis, each in indices.items():
        extent = x.shape[axis]
        position = _core.broadcast_to(where(each < 0, each + extent, each), shape)
        flat = flat * extent + position
        is_valid = is_valid & (position >= 0) & (position < extent)
    others = [axis for axis in range(len(x.shape)) if axis not in indices]
    moved = _core.transpose(x, [*others[:place], *indices, *others[place:]])
    merged = _core.reshape(moved, [*moved.shape[:place], count, *moved.shape[place + len(indices) :]])
    # An index past the end of one axis must fail, and not run on into the next.
    return _core.take(merged, where(is_valid, flat, count), place)


def index(x: Tensor, key: Any) -> Tensor:
    items = [_parsed(item) for item in (key if isinstance(key, tuple) else (key,))]
    has_arrays = any(isinstance(item, Tensor | np.ndarray) for item in items)
    indices: dict[int, Tensor] = {}
    axis = 0
    for item in _one_for_each_axis(items, x.shape):
        if item is None:
            x = _core.expand_dims(x, axis)
        elif isinstance(item, slice):
            x = _sliced(x, axis, item)
        elif has_arrays:
            indices[axis] = tensor(item, dtype=np.int64, device=x.device)
        else:
            start = item % x.shape[axis]
            x = _core.squeeze(_core.slice(x, axis, start, start + 1), axis)
            continue
        axis += 1
    if not has_arrays:
        return x
    # Arrays that stand side by side keep their place. If anything parts them, their shape goes first.
    places = [at for at, item in enumerate(items) if isinstance(item, Tensor | np.ndarray | int)]
    return _gathered(x, indices, min(indices) if places[-1] - places[0] < len(places) else 0)
