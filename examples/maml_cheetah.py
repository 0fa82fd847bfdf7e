"""MAML teaches a cheetah to find out in one gradient step whether to run forwards or backwards.

The tasks are those of Finn et al. (2017), on Gymnasium's HalfCheetah-v5. It trains on both directions for
about six minutes, and the same command again resumes. --method gives two baselines.

    pip install ".[mujoco]"
    python examples/maml_cheetah.py --out out/cheetah
"""

import argparse
import functools
import json
import statistics
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import pullback as pb

DIRECTIONS, EPISODE_STEPS = (-1, 1), 200
MAML: dict[str, Any] = {
    "steps": 5_000_000,
    "tasks": 4,
    "episodes": 10,
    "held_out": 0,
    "normalize_observations": True,
    "initial_std": 0.7,
    "min_std": 0.3,
    "gamma": 0.95,
    "lambda": 0.9,
    "inner_lr": 0.15,
    "inner_max_norm": 1,
    "epochs": 8,
    "lr": (1e-3, 0),
}
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "maml": ("maml", MAML),
    "first-order": ("maml", MAML | {"estimator": "first_order"}),
    "told": ("ppo", {"steps": 2_000_000}),
}


class Cheetah(gymnasium.Env[Any, Any]):
    """Only the reward reveals the direction, unless it is told. Then each episode draws its own."""

    task_space = gymnasium.spaces.Discrete(len(DIRECTIONS))

    def __init__(self, is_told: bool) -> None:
        self.body: Any = gymnasium.make("HalfCheetah-v5").unwrapped
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (17 + is_told,), np.float64)
        self.action_space = self.body.action_space
        self.is_told, self.direction = is_told, 1

    def set_task(self, task: int) -> None:
        self.direction = DIRECTIONS[task]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        if self.is_told:
            self.direction = self.np_random.choice(DIRECTIONS)
        return self.seen(self.body.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> Any:
        observation, *_, info = self.body.step(action)
        reward = self.direction * info["reward_forward"] + info["reward_ctrl"]
        return self.seen(observation), reward, False, False, {}

    def seen(self, observation: Any) -> Any:
        return np.append(observation, self.direction) if self.is_told else observation


def make_env(is_told: bool) -> gymnasium.Env[Any, Any]:
    return gymnasium.wrappers.TimeLimit(Cheetah(is_told), EPISODE_STEPS)


def score_adapting(run: pb.Run, trials: int) -> dict[str, float]:
    returns = [run.adapt(task, steps=1, seed=trial).returns for task in (0, 1) for trial in range(trials)]
    before, after = map(statistics.fmean, zip(*returns, strict=True))
    return {"return_before": before, "return_after": after}


def score_told(run: pb.Run, trials: int) -> dict[str, float]:
    env, returns = make_env(is_told=True), {direction: list[float]() for direction in DIRECTIONS}
    for episode in range(20 * trials):
        observation, total = env.reset(seed=episode)[0], 0.0
        for _ in range(EPISODE_STEPS):
            observation, reward, *_ = env.step(run.act(observation, sample=True))
            total += float(reward)
        returns[int(observation[-1])].append(total)
    return {"return": statistics.fmean(map(statistics.fmean, returns.values()))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="the run's folder")
    parser.add_argument("--method", choices=METHODS, default="maml", help="told is PPO, told the direction")
    parser.add_argument("--steps", type=int, help="for training")
    parser.add_argument("--trials", type=int, default=10, help="of ten episodes in each direction")
    parser.add_argument("--workers", type=int, default=pb.usable_cores(), help="by default one for each core")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true", help="print the returns as one object")
    given = parser.parse_args()

    algorithm, options = METHODS[given.method]
    env = functools.partial(make_env, is_told=algorithm == "ppo")
    identity, note = f"--method {given.method} --seed {given.seed}", given.out / "method.txt"
    if (given.out / "config.toml").exists():
        if not note.exists() or note.read_text() != identity:
            parser.error(f"{given.out} holds a run that is not of {identity}")
        run = pb.resume(given.out, env, steps=given.steps, workers=given.workers)
    else:
        given.out.mkdir(parents=True, exist_ok=True)
        note.write_text(identity)
        options = options | {"steps": given.steps or options["steps"]}
        run = pb.train(algorithm, env, seed=given.seed, out=given.out, workers=given.workers, **options)
    returns = (score_told if algorithm == "ppo" else score_adapting)(run, given.trials)
    lines = (f"{name} {value:.0f}" for name, value in returns.items())
    print(json.dumps(returns) if given.json else "\n".join(lines))


if __name__ == "__main__":
    main()
