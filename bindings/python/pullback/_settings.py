"""Keyword arguments as a run's settings, which the library declares and checks."""

import json
import keyword
import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np

from pullback import _core

# The nearest name would often be the wrong one.
_FROM_STABLE_BASELINES = {
    "total_timesteps": "steps", "n_steps": "rollout", "n_envs": "envs", "n_epochs": "epochs",
    "batch_size": "batch", "learning_rate": "lr, or actor_lr and critic_lr", "gae_lambda": "lambda_",
    "clip_range": "clip", "ent_coef": "entropy_weight", "vf_coef": "value_weight", "target_kl": "max_kl",
    "max_grad_norm": "max_norm", "buffer_size": "replay", "learning_starts": "warmup",
    "policy_kwargs": "hidden and activation", "callback": "callbacks", "verbose": "progress",
}  # fmt: skip


def as_toml(value: Any, quotes: bool = False) -> str:
    """The library knows which of its own options take words, but not which of a user's agent do."""
    if quotes and isinstance(value, str):
        if "#" in value or not value.isascii():
            raise _core.InputError(f"an option's text must be ASCII without #, but is {value!r:.100}")
        return json.dumps(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.ravel().tolist() if value.ndim > 0 else value.item()
    if isinstance(value, list | tuple):
        return f"[{', '.join(as_toml(each, quotes) for each in value)}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def as_text(options: Mapping[str, Any], quotes: bool = False) -> dict[str, str]:
    return {key_of(name): as_toml(value, quotes) for name, value in options.items()}


def key_of(name: str) -> str:
    """An option whose name Python reserves may be written with an underscore, as in lambda_."""
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


def apply(config: _core.Config, options: Mapping[str, Any]) -> None:
    is_own = config.algorithm.startswith("python.")
    for name in () if is_own else options.keys() & _FROM_STABLE_BASELINES.keys():
        raise _core.InputError(
            f"{name} is Stable-Baselines3's name; here, use {_FROM_STABLE_BASELINES[name]}"
        )
    texts = as_text(options, quotes=is_own)
    config.set_all([f"{name}={value}" for name, value in texts.items()])


class _Defaults(dict[str, Any]):
    def __init__(self, rows: list[list[str]]) -> None:
        values = tomllib.loads("\n".join(f"{name} = {value}" for name, value, *_ in rows))
        super().__init__({name: None if value == "none" else value for name, value in values.items()})
        self._rows = rows

    def __str__(self) -> str:
        return "\n".join(
            f"{name} = {value}\n    {purpose} ({allowed})" for name, value, purpose, allowed in self._rows
        )


def options(algorithm: str) -> Mapping[str, Any]:
    """An algorithm's options and their defaults, before any preset. Printed, it explains each of them."""
    return _Defaults(_core.describe_options(algorithm))
