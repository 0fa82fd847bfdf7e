"""Keyword arguments as a run's settings, which the library declares and checks."""

import keyword
from collections.abc import Mapping
from typing import Any

import numpy as np

from pullback import _core


def _as_toml(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.ravel().tolist() if value.ndim > 0 else value.item()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def apply(config: _core.Config, options: Mapping[str, Any]) -> None:
    """An option whose name Python reserves may be written with an underscore, as in lambda_."""
    names = (name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name for name in options)
    config.set_all([f"{name}={_as_toml(value)}" for name, value in zip(names, options.values(), strict=True)])


def options(algorithm: str) -> str:
    """An algorithm's options, with their defaults and ranges, for printing."""
    rows = _core.describe_options(algorithm)
    return "\n".join(f"{name} = {value}\n    {purpose} ({allowed})" for name, value, purpose, allowed in rows)
