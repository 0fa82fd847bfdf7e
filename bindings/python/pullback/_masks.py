"""Action masks, which travel as floats after each observation."""

import math
from typing import Any

import numpy as np

from pullback._core import InputError
from pullback._spaces import Action, Box, Discrete, Rows, Shape


def alternatives(action: Action) -> list[int]:
    """Those of each choice. A Box has none."""
    if isinstance(action, Box):
        return []
    return [action.n] if isinstance(action, Discrete) else [choice.n for choice in action.each]


def mask_rows(mask: Any, action: Action, batch: Shape, what: str) -> Rows:
    """Takes sb3-contrib's flat mask, or Gymnasium's tuple with one for each choice. None allows all."""
    counts = alternatives(action)
    shape = (*batch, sum(counts))
    if mask is None:
        return np.ones(shape, np.float32)
    is_bytes = type(mask) is np.ndarray and mask.shape == shape and mask.dtype.char in "?bB"
    if is_bytes and not mask.tobytes().translate(None, b"\0\1"):
        return np.asarray(mask, np.float32)
    try:
        is_in_parts = isinstance(mask, tuple | list) and not batch and len(mask) > 0 and np.ndim(mask[0]) > 0
        array = np.concatenate([np.ravel(part) for part in mask]) if is_in_parts else np.asarray(mask)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind != "b" and (array.dtype.kind not in "fiu" or ((array != 0) & (array != 1)).any()):
        raise InputError(
            f"{what} must hold True or 1 to allow, and False or 0 to forbid, but is {mask!r:.200}"
        )
    if array.shape[: len(batch)] != batch or array.size != math.prod(shape):
        raise InputError(
            f"{what} has shape {array.shape}, but must have shape {shape}: "
            "one entry for each alternative of each choice"
        )
    rows: Rows = array.astype(np.float32).reshape(shape)
    return rows
