"""Reads and runs a stored policy as docs/files.md says to, with nothing of pullback's."""

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file


def read(file):
    """The tensors and the metadata."""
    with safe_open(file, "numpy") as opened:
        return load_file(file), opened.metadata()


_ELEMENTWISE = {"relu": lambda x: np.maximum(x, 0), "where": np.where}


def _node(op, x, numbers):
    if op == "view":
        start, extents, strides = numbers[0], numbers[1::2], numbers[2::2]
        return x[0][start + np.tensordot(strides, np.indices(extents), 1)]
    if op == "concatenate":
        return np.hstack([each.reshape(numbers[0], -1) for each in x])
    if op == "matmul":
        b = x[1].reshape(-1, *numbers)
        return x[0].reshape(len(b), -1, numbers[0]) @ b
    if op in ("sum", "max"):
        return getattr(np, op)(x[0].reshape(-1, *numbers), 1)
    if op == "take":
        return x[0].reshape(-1, *numbers)[:, x[1].astype(int)]
    size = max(map(len, x))
    return (_ELEMENTWISE.get(op) or getattr(np, op))(*(np.resize(each, size) for each in x))


def evaluate_graph(file, *inputs):
    """The outputs for one observation, with any state and mask."""
    tensors, metadata = read(file)
    inputs, values, outputs = list(inputs), [], []
    for line in metadata["policy.graph"].splitlines():
        (op, *operands), attributes, name = [part.split() for part in [*line.split(":"), "", ""][:3]]
        x = [values[int(each)] for each in operands]
        if op == "input":
            value = inputs.pop(0)
        elif op == "constant":
            value = tensors[f"policy.{name[0]}"]
        elif op in ("output", "check_finite"):
            assert np.isfinite(x[0]).all()
            outputs += x * (op == "output")
            value = []
        else:
            value = _node(op, x, list(map(int, attributes)))
        values.append(np.ravel(value).astype(np.float64))
    return outputs


def act(file, observations):
    """A row of flat actions for each row of flat observations."""
    tensors, metadata = read(file)
    x = np.asarray(observations, np.float64)
    if "policy.head" not in metadata:
        return np.array([evaluate_graph(file, row)[0] for row in x])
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
