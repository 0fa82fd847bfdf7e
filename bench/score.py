"""Trains with the defaults, and scores each run by `pullback eval` and by its C export in real Gymnasium."""

import argparse
import ctypes
import statistics
import tempfile
from pathlib import Path

import gymnasium
import numpy
from program import add_program_flag, run

WRAPPER = """
#include "policy.h"
const int action_size = POLICY_ACTION_SIZE;
void act(const float* observation, float* action) { policy_act(observation, action); }
"""


def build_policy(program: Path, folder: Path) -> ctypes.CDLL:
    run(program, "export", folder, "--format", "c", "--out", folder / "policy.h")
    (folder / "policy.c").write_text(WRAPPER)
    run("cc", "-std=c99", "-O3", "-shared", "-fPIC", folder / "policy.c", "-o", folder / "policy.so", "-lm")
    return ctypes.CDLL(str(folder / "policy.so"))


def gymnasium_return(policy: ctypes.CDLL, name: str, episodes: int) -> float:
    env = gymnasium.make(name)
    discrete = isinstance(env.action_space, gymnasium.spaces.Discrete)
    action = (ctypes.c_float * ctypes.c_int.in_dll(policy, "action_size").value)()
    total = 0.0
    for episode in range(episodes):
        observation, _ = env.reset(seed=episode)
        terminated = truncated = False
        while not (terminated or truncated):
            policy.act(observation.astype(numpy.float32).tobytes(), action)
            chosen = int(action[0]) if discrete else numpy.array(action)
            observation, reward, terminated, truncated, _ = env.step(chosen)
            total += float(reward)
    return total / episodes


def score(args: argparse.Namespace, environment: str, seed: int) -> tuple[float, float, float]:
    """The seconds that training took, and the two mean returns."""
    with tempfile.TemporaryDirectory() as folder:
        trained = run(args.program, "train", args.algorithm, environment, "--seed", seed, "--out", folder)
        evaluated = run(args.program, "eval", folder, "--episodes", args.episodes, "--json")
        played = gymnasium_return(build_policy(args.program, Path(folder)), environment, args.episodes)
    return trained.seconds, evaluated["mean_return"], played


def print_row(environment: str, label: object, seconds: float, evaluated: float, played: float) -> None:
    print(f"| {environment} | {label} | {seconds:.2f} | {evaluated:.1f} | {played:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", nargs="*", default=["Pendulum-v1", "CartPole-v1"])
    parser.add_argument("--algorithm", default="ppo")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 11))
    parser.add_argument("--episodes", type=int, default=300)
    add_program_flag(parser)
    args = parser.parse_args()

    print("| Environment | Seed | Seconds | Return in eval | Return in Gymnasium |\n|---|---|---|---|---|")
    for environment in args.environments:
        rows = []
        for seed in args.seeds:
            rows.append(score(args, environment, seed))
            print_row(environment, seed, *rows[-1])
        seconds, evaluated, played = zip(*rows, strict=True)
        print_row(environment, "median", *map(statistics.median, (seconds, evaluated, played)))
        print_row(environment, "worst", max(seconds), min(evaluated), min(played))


if __name__ == "__main__":
    main()
