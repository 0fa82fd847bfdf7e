"""RL² (Duan et al., 2016) on Navigation2D: PPO with a memory that lasts through a task's episodes.

Where MAML adapts by a gradient step on many episodes, this adapts as it plays, from the rewards that it sees.
A trial is two episodes, and the second should score more. Training takes about half a minute.

    pip install ".[gymnasium]"
    python examples/rl2.py
"""

import argparse
from typing import Any

import gymnasium
import numpy as np

import pullback as pb
import pullback.envs

EPISODES, TEST_TASKS = 2, 200


class Trial(gymnasium.Env[Any, Any]):
    """Several episodes of one task, as one. It shows the latest action and reward, and each new start."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (6,))

    def __init__(self) -> None:
        self.env: Any = pullback.envs.make("Navigation2D")
        self.action_space = self.env.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        tasks = self.env.unwrapped.task_space
        self.env.unwrapped.set_task(self.np_random.uniform(tasks.low, tasks.high))
        self.episode, self.returns = 0, [0.0] * EPISODES
        return np.array([*self.env.reset(seed=seed)[0], 0, 0, 0, 1], np.float32), {}

    def step(self, action: Any) -> Any:
        position, reward, terminated, truncated, _ = self.env.step(action)
        self.returns[self.episode] += reward
        if has_ended := terminated or truncated:
            self.episode += 1
            position, _ = self.env.reset()
        seen = np.array([*position, *action, reward, has_ended], np.float32)
        return seen, reward, self.episode == EPISODES, False, {}


def play(run: pb.Run, trial: Trial, seed: int) -> list[float]:
    observation, state, is_over = trial.reset(seed=seed)[0], None, False
    while not is_over:
        action, state = run.step(observation, state, sample=True)
        observation, _, is_over, _, _ = trial.step(action)
    return trial.returns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    options: dict[str, Any] = {"memory": 64, "envs": 16, "rollout": 200, "sequence": 200, "gamma": 0.97}
    run = pb.train("ppo", Trial, steps=given.steps, seed=given.seed, **options)
    trial = Trial()
    returns = np.mean([play(run, trial, task) for task in range(TEST_TASKS)], axis=0)
    print(f"The mean return of each episode, on {TEST_TASKS} new tasks:", *returns.round(1))


if __name__ == "__main__":
    main()
