"""The work of bench/workloads in Stable-Baselines3, on Gymnasium's Pendulum.

The steps that are timed follow the warm-up and the first updates, so their time can be scaled to a whole run.
"""

import math
from functools import partial
from typing import Any

from common import THREADS, report, summary, timed, workload_parser

# isort: split
import numpy as np
import torch
from stable_baselines3 import DDPG, PPO, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise

WARMUP = 100
UNTIMED = WARMUP + 2  # TD3 first moves its actor in its second update.


def main() -> None:
    args = workload_parser(__doc__).parse_args()
    torch.set_num_threads(THREADS)
    activation = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[args.activation]
    network = {"net_arch": [args.hidden] * 2, "activation_fn": activation}

    def model(seed: int) -> Any:
        envs = make_vec_env("Pendulum-v1", args.envs)
        shared = {"seed": seed, "device": "cpu", "learning_rate": 1e-3, "batch_size": args.batch}
        if args.algo == "ppo":
            # A deviation of 2 on actions scaled to [-1, 1] is 4 in units of torque.
            policy = network | {"log_std_init": math.log(4), "ortho_init": False}
            sizes = {"n_steps": args.rollout, "n_epochs": args.epochs}
            return PPO(
                "MlpPolicy", envs, gamma=0.9, max_grad_norm=1e9, policy_kwargs=policy, **sizes, **shared
            )
        noise = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
        replay = {"buffer_size": UNTIMED + args.steps, "learning_starts": WARMUP}
        kind = TD3 if args.algo == "td3" else DDPG
        return kind("MlpPolicy", envs, action_noise=noise, policy_kwargs=network, **replay, **shared)

    started = (model(seed).learn(UNTIMED) for seed in range(args.repeats))
    report(**summary([timed(partial(each.learn, args.steps, reset_num_timesteps=False)) for each in started]))


if __name__ == "__main__":
    main()
