"""Small environments, and what several test files do with them."""

import copy
import json
import os
import struct
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

import pullback as pb

MPIRUN = Path(__file__).parents[1] / "ranks" / "mpirun.sh"

# A few short iterations of PPO, with a row of metrics and a checkpoint after each.
BRIEF: dict[str, Any] = {
    "envs": 3, "rollout": 8, "batch": 24, "epochs": 1, "hidden": [8], "log_every": 1, "checkpoint_seconds": 0,
    "guards": False, "progress": False,
}  # fmt: skip


class Walk(gymnasium.Env[Any, Any]):
    """A noisy walk that pays for staying near its goal. Its episodes end in both ways."""

    def __init__(self, length: int = 7) -> None:
        self.observation_space: Any = spaces.Box(-np.inf, np.inf, (1,), np.float64)
        self.action_space: Any = spaces.Box(-1, 1, (1,))
        self.length, self.goal, self.steps, self.total_steps = length, 0.0, 0, 0
        self.position = np.zeros(1)  # Handed out and then overwritten, as some simulators do

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.position[:], self.steps = self.np_random.uniform(-1, 1), 0
        return self.position, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.position += 0.5 * action + self.np_random.normal(0, 0.05)
        self.steps += 1
        self.total_steps += 1
        distance = abs(self.position[0] - self.goal)
        return self.position, -distance, distance > 2, self.steps == self.length, {}


class Noise(gymnasium.Env[Any, Any]):
    """Random observations, rewards and masks, in any spaces. It fails at an action that it forbade."""

    def __init__(self, observation_space: Any, action_space: Any, is_masked: bool = False) -> None:
        self.observation_space, self.action_space = copy.deepcopy(observation_space), action_space
        counts = getattr(action_space, "nvec", [getattr(action_space, "n", 0)])
        self.counts = [2] * action_space.n if isinstance(action_space, spaces.MultiBinary) else counts
        self.is_masked = is_masked

    def observe(self) -> tuple[Any, dict[str, Any]]:
        if not self.is_masked:
            return self.observation_space.sample(), {}
        self.masks = [self.np_random.permutation(n) <= self.np_random.integers(n) for n in self.counts]
        return self.observation_space.sample(), {"action_mask": np.concatenate(self.masks)}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        assert action in self.action_space
        if self.is_masked:
            chosen = np.ravel(action - getattr(self.action_space, "start", 0))
            assert all(mask[choice] for mask, choice in zip(self.masks, chosen, strict=True))
        observation, info = self.observe()
        ending = self.np_random.integers(10)
        return observation, self.np_random.normal(), ending == 0, ending == 1, info


class Residual:
    """A network of a user's own."""

    def __init__(self, name: str, inputs: int, outputs: int) -> None:
        self.block, self.head = (
            pb.Mlp(f"{name}.block", inputs, [4], inputs),
            pb.Mlp("head", inputs, [], outputs),
        )

    def init(self, generator: pb.Generator) -> dict[str, pb.Tensor]:
        return self.block.init(generator) | self.head.init(generator, 0.1)

    def __call__(self, weights: dict[str, pb.Tensor], x: pb.Tensor) -> pb.Tensor:
        return self.head(weights, x + pb.sin(self.block(weights, x)))


def train_briefly(env: Any, out: str = "run", steps: int = 96, **options: Any) -> pb.Run:
    defaults = {name: value for name, value in BRIEF.items() if name != "hidden" or "network" not in options}
    return pb.train("ppo", env, steps=steps, out=out, **defaults | options)


def outcome(folder: str | Path) -> tuple[dict[str, bytes], str]:
    """A run's tensors and its metrics, to compare with another's."""
    contents = (Path(folder) / "checkpoint.safetensors").read_bytes()
    (size,) = struct.unpack_from("<Q", contents)
    header, data = json.loads(contents[8 : 8 + size]), contents[8 + size :]
    del header["__metadata__"]
    tensors = {name: data[slice(*entry["data_offsets"])] for name, entry in header.items()}
    return tensors, (Path(folder) / "metrics.csv").read_text()


def command(*arguments: str) -> subprocess.CompletedProcess[str]:
    program = os.environ.get("PULLBACK_PROGRAM", "pullback")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def start_script(source: str, *launcher: str | Path) -> subprocess.Popen[str]:
    """In a process group of its own, as a shell would start it. It may import this file."""
    Path("script.py").write_text(textwrap.dedent(source))
    path = os.pathsep.join([str(Path(__file__).parent), str(Path(pb.__file__).parents[1])])
    return subprocess.Popen(
        [*launcher, sys.executable, "script.py"],
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def run_script(source: str, *launcher: str | Path) -> str:
    script = start_script(source, *launcher)
    printed, errors = script.communicate()
    assert script.returncode == 0, errors
    return printed
