"""Teaches a Stable-Baselines3 student to pass a narrow gate, with pullback's self-paced teacher.

The tasks are those of the point-mass experiment of Klink et al. (2020).

    pip install stable-baselines3
    python examples/spdl_sb3.py
"""

import argparse
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import pullback as pb
import pullback.envs

ENVIRONMENT, ENVS, ROLLOUT = "PointMass2D", 16, 128
TARGET = [2.5, 0.5]  # The gate's place and width


class Taught(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Asks the teacher for each episode's task, and tells it what came of that."""

    def __init__(self, teacher: pb.SelfPacedTeacher, number: int) -> None:
        # The student's actions are from -1 to 1.
        env = pullback.envs.make(ENVIRONMENT)
        super().__init__(gymnasium.wrappers.RescaleAction(env, np.float32(-1), np.float32(1)))
        self.teacher, self.number = teacher, number

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.task = self.teacher.sample_task(environment=self.number)
        self.get_wrapper_attr("set_task")(self.task)
        self.observation, info = self.env.reset(seed=seed, options=options)
        self.teacher.record_initial_state(self.task, self.observation, environment=self.number)
        self.earned = 0.0
        return self.observation, info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        done = terminated or truncated
        self.teacher.step_update(
            self.observation, action, float(reward), observation, done, environment=self.number
        )
        self.observation, self.earned = observation, self.earned + float(reward)
        if done:
            self.teacher.episodic_update(self.task, self.earned, False, environment=self.number)
        return observation, reward, terminated, truncated, info


def return_on_target(student: Any, episodes: int = 10) -> float:
    env: Any = gymnasium.wrappers.RescaleAction(
        pullback.envs.make(ENVIRONMENT), np.float32(-1), np.float32(1)
    )
    env.get_wrapper_attr("set_task")(TARGET)
    total = 0.0
    for episode in range(episodes):
        observation, _ = env.reset(seed=episode)
        done = False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(
                student.predict(observation, deterministic=True)[0]
            )
            total, done = total + reward, terminated or truncated
    return total / episodes


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    teacher = pb.SelfPacedTeacher(
        mins=[-4, 0.5],
        maxs=[4, 8],
        seed=arguments.seed,
        env_reward_lb=0,
        env_reward_ub=100,
        update_frequency=ENVS * ROLLOUT,
        update_offset=6 * ENVS * ROLLOUT,
        alpha_function=pb.PercentageAlphaFunction(offset=10, percentage=0.6),
        initial_dist={"mean": [0, 4.25], "variance": np.diag([2, 1.875]) ** 2},
        target_dist={"mean": TARGET, "variance": np.diag([0.004, 0.00375]) ** 2},
        max_kl=0.05,
        std_lower_bound=np.array([0.2, 0.1875]),
        kl_threshold=8000,
        use_avg_performance=True,
        discount_factor=0.95,
    )
    student = PPO(
        "MlpPolicy",
        DummyVecEnv([lambda number=number: Taught(teacher, number) for number in range(ENVS)]),
        n_steps=ROLLOUT,
        n_epochs=4,
        learning_rate=lambda remaining: 5e-4 * remaining,
        gamma=0.94,
        gae_lambda=0.99,
        ent_coef=0.04,
        policy_kwargs={"net_arch": [32], "log_std_init": -1.3},
        seed=arguments.seed,
        device="cpu",
    )
    teacher.value_estimator = lambda states: student.policy.predict_values(torch.as_tensor(states))

    student.learn(arguments.steps)
    log = teacher.dump({})
    for steps, (place, width), kl in list(zip(log["steps"], log["mean"], log["kl"], strict=True))[::25]:
        print(
            f"step {steps:>8}: the gate is at {place:5.2f} and {width:4.2f} wide; KL to the target {kl:.3g}"
        )
    print(f"Return on the target: {return_on_target(student):.1f}")


if __name__ == "__main__":
    main()
