"""Records the real BipedalWalker-v3, which needs Box2D: python record_walker.py > gymnasium.txt"""

import random
from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy
from gymnasium.envs.box2d.bipedal_walker import BipedalWalkerHeuristics

LEGEND = """\
# start: the push and the first heights. Then for each step its action, and after steps 1, 10 and 20 also the
#   return so far and the observation.
# limp: the push and the first heights. Then the length, return and last reward of an episode of zero actions.
# lidar: every height. Then, from along a walk, the hull's x and y and the ten readings.
# ground: for three measures of a course, the mean and standard deviation over many courses: the mean square
#   height above the start, the mean square rise from post to post, and the number of level edges."""
NEAR_POSTS = 24  # As far as the lidar sees in 20 steps


def words(values: Iterable[float], digits: int = 8) -> str:
    return " ".join(f"{float(value):.{digits}g}" for value in values)


def begin(name: str, env: Any, seed: int) -> None:
    env.reset(seed=seed)
    env.np_random.bit_generator.advance(-1)  # The push was the last draw.
    print(name, words([env.np_random.uniform(-5, 5), *env.terrain_y[:NEAR_POSTS]]))


def record_start(env: Any, seed: int) -> None:
    begin("start", env, seed)
    draw = random.Random(seed)
    total = 0.0
    for step in range(1, 21):
        action = [round(draw.uniform(-1.2, 1.2), 2) for _ in range(4)]
        observation, reward, *_ = env.step(numpy.array(action, dtype=numpy.float32))
        total += reward
        print(words([*action, total, *observation] if step in (1, 10, 20) else action, 6))
    print()


def record_limp(env: Any, seed: int) -> None:
    begin("limp", env, seed)
    rewards, terminated = [], False
    while not terminated:
        _, reward, terminated, *_ = env.step(numpy.zeros(4))
        rewards.append(reward)
    print(words([len(rewards), sum(rewards), rewards[-1]], 5), end="\n\n")


def record_lidar(env: Any, seed: int) -> None:
    observation, _ = env.reset(seed=seed)
    print("lidar", words(env.terrain_y))
    controller = BipedalWalkerHeuristics()
    for step in range(1600):
        observation, _, terminated, *_ = env.step(controller.step_heuristic(observation))
        if step % 50 == 0 or terminated:
            print(words([*env.hull.position, *observation[14:]]))
        if terminated:
            break
    print()


def record_ground(env: Any, courses: int) -> None:
    measures = []
    for seed in range(courses):
        env.reset(seed=seed)
        heights = numpy.array(env.terrain_y) - env.terrain_y[0]
        rises = numpy.diff(heights)
        measures.append([numpy.mean(heights**2), numpy.mean(rises**2), numpy.sum(rises == 0)])
    print("ground", courses)
    for column in numpy.transpose(measures):
        print(words([column.mean(), column.std()], 5))


def main() -> None:
    print(f"# Recorded from Gymnasium {gymnasium.__version__} (Farama Foundation, MIT licence)", end=" ")
    print("by record_walker.py.")
    print(LEGEND)
    env = gymnasium.make("BipedalWalker-v3").unwrapped
    for seed in range(15):
        record_start(env, seed)
    for seed in range(3):
        record_limp(env, seed)
    record_lidar(env, 0)
    record_ground(env, 1000)


if __name__ == "__main__":
    main()
