"""Records episodes of the real Gymnasium: python record_gymnasium.py > gymnasium.txt"""

import random
from collections.abc import Callable, Sequence

import gymnasium
import numpy

Controller = Callable[[Sequence[float]], float]


def record(name: str, seed: int, control: Controller, start: Sequence[float] = ()) -> None:
    env = gymnasium.make(name)
    observation, _ = env.reset(seed=seed)
    if start:
        env.unwrapped.state = numpy.array(start, dtype=numpy.float32)
    discrete = isinstance(env.action_space, gymnasium.spaces.Discrete)
    print(name, *(float(x) for x in env.unwrapped.state))
    terminated = truncated = False
    while not (terminated or truncated):
        action = numpy.float32(control(observation))
        observation, reward, terminated, truncated, _ = env.step(
            int(action) if discrete else numpy.array([action])
        )
        print(action, numpy.float32(reward), int(terminated), int(truncated), *observation)
    print()


def balance(observation: Sequence[float], target: float = 0) -> float:
    position, velocity, angle, spin = observation
    return float(0.03 * (position - target) + 0.08 * velocity + angle + 0.3 * spin > 0)


def main() -> None:
    print(f"# Recorded from Gymnasium {gymnasium.__version__} (Farama Foundation, MIT licence)", end=" ")
    print(f"with NumPy {numpy.__version__}, by record_gymnasium.py.")
    print("# An episode is its name and first state, then for each step:")
    print("# action, reward, terminated, truncated, observation.")
    draw = random.Random(0)
    record("Pendulum-v1", 1, lambda _: round(draw.uniform(-3, 3), 2))  # Beyond the torque limit
    record("Pendulum-v1", 2, lambda o: 2 if o[2] > 0 else -2)  # Up to the speed limit, round and round
    record("CartPole-v1", 3, lambda _: 0)  # The pole falls one way,
    record("CartPole-v1", 4, lambda _: 1)  # and the other.
    record("CartPole-v1", 5, lambda o: balance(o, target=5))  # The cart leaves the track.
    record("CartPole-v1", 6, balance)  # Time runs out.
    record("Acrobot-v1", 7, lambda o: draw.randrange(3) if draw.random() < 0.3 else 2 * (o[5] > 0))
    for way in (1, -1):  # Past both speed limits, and round
        record("Acrobot-v1", 8, lambda _: 1, start=[0, way, 8 * way, 20 * way])
    car = "MountainCarContinuous-v0"
    # Rocking to the goal, with some forces beyond the limit
    record(car, 9, lambda o: round(draw.uniform(0.3, 1.6), 2) * (1 if o[1] > 0 else -1), start=[-0.45, 0])
    record(car, 10, lambda o: 1 if o[1] >= 0 else -1, start=[0.55, -0.03])  # From the goal into the wall
    record(car, 11, lambda _: 1, start=[-0.9, 0.065])  # At the speed limit


if __name__ == "__main__":
    main()
