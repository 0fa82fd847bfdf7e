"""Meta-trains a quadrotor, through its simulator, to adapt to an unseen mass in one gradient step.

It does so beside the first-order shortcut and domain randomisation, draws all three, and exports the policy
that has adapted to the last mass as C. It needs: pip install . matplotlib
"""

import argparse
import json
from pathlib import Path

import numpy as np

import pullback as pb
from pullback.envs import InTensors

Weights = dict[str, pb.Tensor]

TRAINING_MASSES, UNSEEN_MASSES = [0.6, 0.8, 1.0, 1.2, 1.4], [0.7, 0.9, 1.1, 1.3, 1.5]
CRAFT, TRIAL_STEPS, TRAINING_STEPS, RATE = 16, 30, 100, 0.1
AT_REST = pb.eye(18)[[6] * CRAFT]  # Upright at the origin
noise = pb.Variable(pb.zeros(()))  # Of the sensors

quadrotor, actor, generator = InTensors("Quadrotor"), pb.Mlp("actor", 18, [32, 32], 4), pb.Generator(0)


def policy(weights: Weights, observations: pb.Tensor) -> pb.Tensor:
    return pb.tanh(actor(weights, observations))


def reward_rate(weights: Weights, state: pb.Tensor, masses: pb.Tensor, steps: int) -> pb.Tensor:
    """The mean reward of a flight, with one craft for each mass."""
    state, rewards = quadrotor.set_task(state, masses[:, None]), []
    for _ in range(steps):
        seen = quadrotor.observe(state) + noise * generator.normal((len(state), 18))
        state, reward, _ = quadrotor.step(state, policy(weights, seen), generator)
        rewards.append(reward)
    return pb.stack(rewards).mean()


def thrown(weights: Weights, masses: pb.Tensor, steps: int) -> pb.Tensor:
    return reward_rate(weights, quadrotor.reset(generator, CRAFT), masses, steps)


def adapt(weights: Weights, masses: pb.Tensor, rate: float, is_exact: bool = True) -> Weights:
    """One gradient step, after trials from rest. The exact meta-gradient goes through this gradient too."""
    trial = reward_rate(weights, AT_REST, masses, TRIAL_STEPS)
    return pb.descend(weights, pb.grad(-trial, weights, create_graph=is_exact), rate)


@pb.compile
def gradient(weights: Weights, masses: pb.Tensor, method: str) -> Weights:
    flown = weights if method == "randomised" else adapt(weights, masses, RATE, method == "second order")
    return pb.grad(-thrown(flown, masses, TRAINING_STEPS), weights)


adapted = pb.compile(adapt)
episode_return = pb.compile(lambda weights, masses: 200 * thrown(weights, masses, 200))


def train(start: Weights, method: str, iterations: int, lr: float, rng: np.random.Generator) -> Weights:
    weights = pb.parameters(start)
    adam = pb.Adam(weights, (lr, lr / 10), max_norm=1)
    for iteration in range(iterations):
        now = {name: pb.stop_gradient(weight) for name, weight in weights.items()}
        masses = np.repeat(np.array(TRAINING_MASSES, np.float32)[:, None], CRAFT, 1)
        if method == "randomised":
            masses = rng.permuted(masses, axis=0)
        parts = [gradient(now, row, method) for row in masses]
        adam.set_progress(iteration / iterations)
        adam.step(
            {name: sum((part[name] for part in parts[1:]), parts[0][name]) / len(parts) for name in weights}
        )
    return {name: pb.stop_gradient(weight) for name, weight in weights.items()}


def score(weights: Weights, mass: float, rate: float) -> float:
    generator.reseed(12345)  # Every method flies from the same states.
    masses = mass * pb.ones(CRAFT)
    flown = adapted(weights, masses, rate)
    return float(np.mean([episode_return(flown, masses).item() for _ in range(16)]))


def best_rate(weights: Weights) -> float:
    """Each method gets the step size that suits it on the training masses."""
    rates = [0.0, *(RATE * 2.0**power for power in range(-4, 4))]
    return max(rates, key=lambda rate: sum(score(weights, mass, rate) for mass in TRAINING_MASSES))


def draw(returns: dict[str, dict[str, list[float]]], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "unseen mass, kg", "ylabel": "return"})
    for method, each in returns.items():
        (line,) = axes.plot(UNSEEN_MASSES, each["after"], "o-", label=method)
        axes.plot(UNSEEN_MASSES, each["before"], ":", color=line.get_color())
    axes.legend(title="after one step (dotted: before)")
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--iterations", type=int, default=250)
    parser.add_argument("--noise", type=float, default=0.1, help="the deviation of every sensor")
    parser.add_argument("--out", type=Path, default=Path("out/meta-quadrotor"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    noise.assign(args.noise)
    generator.reseed(args.seed)
    rng = np.random.default_rng(args.seed)
    start, returns = train(actor.init(generator, 0.1), "randomised", args.iterations, 1e-2, rng), {}
    for method in ("randomised", "first order", "second order"):
        generator.reseed(args.seed + 1)
        weights = train(start, method, args.iterations, 3e-3, rng)
        rate = best_rate(weights)
        returns[method] = {
            when: [score(weights, mass, step) for mass in UNSEEN_MASSES]
            for when, step in (("before", 0.0), ("after", rate))
        }
        print(
            json.dumps({"method": method, "rate": rate} | {k: np.mean(v) for k, v in returns[method].items()})
        )
    heavy = adapted(weights, UNSEEN_MASSES[-1] * pb.ones(CRAFT), rate)
    pb.Policy.from_function(policy, heavy, quadrotor).export(args.out / "quadrotor.h")
    draw(returns, args.out / "adaptation.png")


if __name__ == "__main__":
    main()
