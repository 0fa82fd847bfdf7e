"""Reads and runs a stored policy as docs/files.md says to, with nothing of pullback's."""

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file


def read(file):
    """The tensors and the metadata."""
    with safe_open(file, "numpy") as opened:
        return load_file(file), opened.metadata()


def act(file, observations):
    """A row of flat actions for each row of flat observations."""
    tensors, metadata = read(file)
    x = np.asarray(observations, np.float64)
    if "policy.observation_shift" in tensors:
        x = np.clip((x - tensors["policy.observation_shift"]) * tensors["policy.observation_scale"], -10, 10)
    activation = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh}[metadata["policy.activation"]]
    layer = 0
    while f"policy.{layer}.weight" in tensors:
        x = (activation(x) if layer else x) @ tensors[f"policy.{layer}.weight"] + tensors[
            f"policy.{layer}.bias"
        ]
        layer += 1
    if metadata["policy.head"] == "argmax":
        return x.argmax(axis=1, keepdims=True)
    unit = {"clip": x, "tanh": np.tanh(x)}[metadata["policy.head"]]
    low, high = (tensors[f"policy.action_{end}"].astype(np.float64) for end in ("low", "high"))
    is_bounded = (low > -1e30) & (high < 1e30)
    first, last = np.where(is_bounded, low, -1), np.where(is_bounded, high, 1)
    return np.clip(first + (unit + 1) / 2 * (last - first), low, high)
