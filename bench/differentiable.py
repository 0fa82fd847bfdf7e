"""Trains on tensor environments, and prints the tables of docs/differentiable.md.

It needs: pip install .
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from timings import print_table

import pullback as pb

GOALS = {"CartPoleSwingUp": 175, "Quadrotor": 160}  # Returns at which the job is done
PAIRS = [(env, algorithm) for env in GOALS for algorithm in ("shac", "ppo")]
COLUMNS = ["Environment", "Algorithm", "Steps", "Seconds", "Return"]


class Pendulum(pb.TensorEnv):
    observation_space = Box(-np.float32([1, 1, 8]), np.float32([1, 1, 8]))  # type: ignore[arg-type]
    action_space, max_steps = Box(-2, 2, (1,)), 200

    def reset(self, generator: pb.Generator, count: int) -> pb.Tensor:
        return (2 * generator.uniform((count, 2)) - 1) * [np.pi, 1]

    def observe(self, state: pb.Tensor) -> pb.Tensor:
        return pb.stack([pb.cos(state[:, 0]), pb.sin(state[:, 0]), state[:, 1]], 1)

    def step(self, state: pb.Tensor, action: pb.Tensor, generator: pb.Generator) -> Any:
        angle, speed, torque = state[:, 0], state[:, 1], action[:, 0]
        cost = ((angle + np.pi) % (2 * np.pi) - np.pi) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
        speed = pb.clip(speed + 0.05 * (15 * pb.sin(angle) + 3 * torque), -8, 8)
        return pb.stack([angle + 0.05 * speed, speed], 1), -cost, False


@contextmanager
def trained(algorithm: str, env: Any, **options: Any) -> Iterator[tuple[pb.Run, float]]:
    """The run, and the seconds that the whole call took."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        run = pb.train(algorithm, env, out=folder, progress=False, **options)
        yield run, time.perf_counter() - start


def summary(values: list[float], digits: int = 1) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f})"


def speed(seeds: range) -> None:
    """PPO with the same settings, on the Python pendulum and on the built-in one."""
    options: dict[str, Any] = {"envs": 64, "rollout": 128, "epochs": 4, "batch": 256, "activation": "relu"}
    first: list[float] = []
    start = time.perf_counter()
    with trained(
        "ppo", Pendulum(), steps=1, callbacks=lambda _: first.append(time.perf_counter() - start), **options
    ):
        pass
    seconds: dict[str, list[float]] = {"Python": [], "built in": []}
    for seed in seeds:
        for times, env in zip(seconds.values(), (Pendulum(), "Pendulum-v1"), strict=True):
            with trained("ppo", env, steps=1_000_000, seed=seed, **options) as (_, taken):
                times.append(taken)
    ours, built_in = map(statistics.median, seconds.values())
    print_table(
        ["Seconds in tensors", "Built in", "Share of its speed", "Seconds to the first update"],
        [[f"{each:.2f}" for each in (ours, built_in, built_in / ours, first[0])]],
    )


def in_gymnasium(run: pb.Run, episodes: int = 200) -> float:
    envs, total = gymnasium.make_vec("Pendulum-v1", episodes), 0.0
    observations = envs.reset(seed=0)[0]
    for _ in range(200):
        observations, rewards, *_ = envs.step(run.act(observations))
        total += float(np.mean(rewards))
    return total


def pendulum(seeds: range) -> None:
    returns, seconds = [], []
    for seed in seeds:
        with trained("shac", Pendulum(), steps=500_000, seed=seed) as (run, taken):
            returns.append(in_gymnasium(run))
            seconds.append(taken)
    print_table(["Return in Gymnasium", "Seconds"], [[summary(returns), f"{statistics.median(seconds):.1f}"]])


def scored(algorithm: str, env: str, seeds: range, **options: Any) -> tuple[float, list[str]]:
    """The median return of three seeds, and a row of a table."""
    returns, seconds = [], []
    for seed in seeds[:3]:
        with trained(algorithm, env, seed=seed, **options) as (run, taken):
            returns.append(run.evaluate(200)["mean_return"])
            seconds.append(taken)
            steps = run.config["steps"]
    cost = f"{steps:,}", f"{statistics.median(seconds):.1f}"
    return statistics.median(returns), [env, algorithm, *cost, summary(returns)]


def presets(seeds: range) -> None:
    print_table(COLUMNS, [scored(algorithm, env, seeds)[1] for env, algorithm in PAIRS])


def race(seeds: range) -> None:
    """Schedules end with the run, so each budget is a run of its own."""
    rows = []
    for env, algorithm in PAIRS:
        for doublings in range(8):
            reached, row = scored(algorithm, env, seeds, steps=62_500 * 2**doublings)
            if reached >= GOALS[env]:
                break
        rows.append(row)
    print_table(COLUMNS, rows)


def main() -> None:
    tables = {each.__name__: each for each in (speed, pendulum, presets, race)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=f"some of {', '.join(tables)}")
    parser.add_argument("--first-seed", type=int, default=501)
    args = parser.parse_args()
    for name in args.tables:
        tables[name](range(args.first_seed, args.first_seed + 10))


if __name__ == "__main__":
    main()
