"""Soft actor-critic (Haarnoja et al., 2018) as an agent of your own, with checkpoints, a report and exports.

It learns Gymnasium's Pendulum-v1 in a few seconds, and exits with 0 only if it did.
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

import pullback as pb

Weights = Mapping[str, pb.Tensor | pb.Variable]
Batch = Mapping[str, pb.Tensor]

REPLAY, WARMUP, BATCH = 10_000, 1000, 128
GAMMA, TAU = 0.98, 0.02


class Replay:
    def __init__(self) -> None:
        self.columns: dict[str, Any] = {}
        self.count = 0

    def add(self, step: pb.Transitions) -> None:
        rows = (self.count + np.arange(len(step.rewards))) % REPLAY
        for name, values in step._asdict().items():
            if name not in self.columns:
                self.columns[name] = np.zeros((REPLAY, *values.shape[1:]), values.dtype)
            self.columns[name][rows] = values
        self.count += len(rows)

    def sample(self, rng: np.random.Generator) -> Batch:
        rows = rng.integers(min(self.count, REPLAY), size=BATCH)
        return {name: column[rows] for name, column in self.columns.items()}


class Sac:
    """For actions whose bounds are opposite."""

    def __init__(self, spec: pb.Spec, seed: int, lr: float = 2e-3) -> None:
        self.spec, self.generator, self.rng = spec, pb.Generator(seed), np.random.default_rng(seed)
        self.actor = pb.Mlp("actor", spec.observation_size, [64, 64], 2 * spec.action_size, "relu")
        self.critics = [
            pb.Mlp(f"critic{n}", spec.observation_size + spec.action_size, [64, 64], 1, "relu")
            for n in (0, 1)
        ]
        self.weights = pb.parameters(self.actor.init(self.generator) | {"log_temperature": pb.zeros(())})
        self.critic_weights = pb.parameters(
            self.critics[0].init(self.generator) | self.critics[1].init(self.generator)
        )
        self.targets = pb.variables(self.critic_weights)
        self.actor_adam, self.critic_adam = pb.Adam(self.weights, lr), pb.Adam(self.critic_weights, lr)
        self.replay = Replay()

        # Each is traced once. From then on its Python does not run, and a whole update is one call into C++.
        self.act = pb.compile(lambda observations: self.draw(observations)[0])
        self.learn = pb.compile(self.descend)

    def gaussian(self, weights: Weights, observations: pb.Tensor) -> pb.Gaussian:
        outputs, size = self.actor(weights, observations), self.spec.action_size
        return pb.Gaussian(outputs[:, :size], pb.clip(outputs[:, size:], -5, 2))

    def policy(self, weights: Weights, observations: pb.Tensor) -> pb.Tensor:
        return pb.tanh(self.gaussian(weights, observations).mode()) * self.spec.high

    def draw(self, observations: pb.Tensor) -> tuple[pb.Tensor, pb.Tensor]:
        gaussian = self.gaussian(self.weights, observations)
        actions, log_probs = gaussian.squash(gaussian.sample(self.generator))
        return actions * self.spec.high, log_probs

    def observe(self, step: pb.Transitions) -> None:
        self.replay.add(step)

    def ready(self) -> bool:
        return self.replay.count > WARMUP

    def update(self) -> dict[str, pb.Tensor]:
        return self.learn(self.replay.sample(self.rng))

    def values(self, weights: Weights, observations: pb.Tensor, actions: pb.Tensor) -> list[pb.Tensor]:
        both = pb.concatenate([observations, actions / self.spec.high], axis=1)
        return [critic(weights, both).squeeze(1) for critic in self.critics]

    def soft_value(self, weights: Weights, observations: pb.Tensor) -> tuple[pb.Tensor, pb.Tensor]:
        """A fresh action's worth to the more cautious critic, with its bonus; and the policy's entropy."""
        actions, log_probs = self.draw(observations)
        temperature = pb.exp(pb.stop_gradient(self.weights["log_temperature"]))
        worth = pb.minimum(*self.values(weights, observations, actions))
        return worth - temperature * log_probs, -log_probs.mean()

    def descend(self, batch: Batch) -> dict[str, pb.Tensor]:
        future, _ = self.soft_value(self.targets, batch["next_observations"])
        target = pb.stop_gradient(batch["rewards"] + pb.where(batch["terminated"], 0, GAMMA * future))
        first, second = self.values(self.critic_weights, batch["observations"], batch["actions"])
        critic_loss = pb.mean_squared_error(first, target) + pb.mean_squared_error(second, target)
        self.critic_adam.step(pb.grad(critic_loss, self.critic_weights))
        pb.blend(self.targets, self.critic_weights, TAU)

        value, entropy = self.soft_value(self.critic_weights, batch["observations"])
        # This tunes the temperature towards an entropy of -1 for each of the action's elements.
        tuning = self.weights["log_temperature"] * (pb.stop_gradient(entropy) + self.spec.action_size)
        self.actor_adam.step(pb.grad(tuning - value.mean(), self.weights))
        return {"critic_loss": critic_loss, "entropy": entropy}


def main() -> None:
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    run = pb.train(Sac, "Pendulum-v1", seed=seed, steps=8000, envs=1)
    mean_return = run.evaluate(episodes=20)["mean_return"]
    print(f"Mean return {mean_return:.0f}, where a random policy has about -1200")
    sys.exit(0 if mean_return > -400 else 1)


if __name__ == "__main__":
    main()
