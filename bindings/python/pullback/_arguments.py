"""Checks of arguments, whose faults nanobind would report only as a list of signatures."""

import numbers

from pullback._core import InputError


def whole_number(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def checked_seed(value: object) -> int:
    if not 0 <= (seed := whole_number("seed", value)) < 2**64:
        raise InputError(f"seed must be from 0 to 2**64 - 1, but is {seed}")
    return seed
