"""Gives a worker process random streams of its own.

In one process, environments that share a stream each draw other numbers from it. Copies of that stream in
several processes would all give the same ones.
"""

import ctypes
import gc
import hashlib
import random
import sys
from collections.abc import Callable

import numpy as np
from numpy.random.mtrand import get_bit_generator


def _digest(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:16])


def global_state() -> int:
    """Stands for the global streams, and draws nothing from them. So a seeded program stays repeatable."""
    return _digest(get_bit_generator().state)


class SharedStreams:
    """Every stream that exists when this is made, which is before any environment has one of its own."""

    def __init__(self) -> None:
        get_bit_generator()  # NumPy makes its global one on first use.
        kinds = (np.random.BitGenerator, random.Random)
        self._streams = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
        self._modules = set(sys.modules)

    def _add_those_of_new_modules(self) -> None:
        """Making an environment may import its module, whose globals and classes all its instances share."""
        for name in sorted(sys.modules.keys() - self._modules):
            self._modules.add(name)
            values = list(getattr(sys.modules[name], "__dict__", {}).values())
            values += [
                each for kind in values if issubclass(type(kind), type) for each in vars(kind).values()
            ]
            for value in values:
                if issubclass(type(value), np.random.Generator | np.random.RandomState):
                    self._streams.append(value._bit_generator)
                elif issubclass(type(value), random.Random):
                    self._streams.append(value)

    def reseed(self, *entropy: int) -> None:
        self._add_those_of_new_modules()
        for stream in self._streams:
            if stream is get_bit_generator() or stream is getattr(random.random, "__self__", None):
                continue
            if isinstance(stream, np.random.BitGenerator):
                stream.state = type(stream)(_digest(entropy, stream.random_raw())).state
            elif not isinstance(stream, random.SystemRandom):
                stream.seed(_digest(entropy, stream.random()))
        np.random.seed(_digest(entropy, "NumPy") % 2**32)
        random.seed(_digest(entropy, "Python"))
        ctypes.CDLL(None).srand(_digest(entropy, "C") % 2**31)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(_digest(entropy, "PyTorch") % 2**63)


def set_aside() -> Callable[[], None]:
    """Returns what puts NumPy's and Python's global streams back where they are now."""
    of_numpy, of_python = np.random.get_state(legacy=False), random.getstate()

    def put_back() -> None:
        np.random.set_state(of_numpy)
        random.setstate(of_python)

    return put_back
