"""PPO with memory on CartPole-v1 without its velocities, by the settings of Stable-Baselines3's zoo."""

import argparse
import tempfile
from typing import Any

from common import THREADS, report, summary, timed

# isort: split
import gymnasium

ENVS, ROLLOUT, EPOCHS, BATCH, WIDTH = 8, 32, 20, 256, 64


def make() -> Any:
    space = gymnasium.spaces.Box(-5, 5, (2,))
    return gymnasium.wrappers.TransformObservation(gymnasium.make("CartPole-v1"), lambda x: x[::2], space)


def with_pullback(steps: int) -> None:
    import pullback as pb

    with tempfile.TemporaryDirectory() as folder:
        pb.train(
            "ppo", make, steps=steps, out=folder, progress=False, envs=ENVS, rollout=ROLLOUT, epochs=EPOCHS,
            batch=BATCH, memory=WIDTH, hidden=[WIDTH], activation="relu", gamma=0.98, lambda_=0.8, lr=1e-3,
        )  # fmt: skip


def with_sb3(steps: int) -> None:
    import torch
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(THREADS)
    network = {"lstm_hidden_size": WIDTH, "net_arch": [WIDTH], "activation_fn": torch.nn.ReLU}
    RecurrentPPO(
        "MlpLstmPolicy", VecNormalize(DummyVecEnv([make] * ENVS)), 1e-3, ROLLOUT, BATCH, EPOCHS, gamma=0.98,
        gae_lambda=0.8, policy_kwargs=network,
    ).learn(steps)  # fmt: skip


def main() -> None:
    libraries = {"pullback": with_pullback, "sb3": with_sb3}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", choices=libraries, required=True)
    parser.add_argument("--steps", type=int, default=10_240)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    libraries[args.lib](1)
    report(
        lib=args.lib, **summary([timed(lambda: libraries[args.lib](args.steps)) for _ in range(args.repeats)])
    )


if __name__ == "__main__":
    main()
