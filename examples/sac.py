"""Soft actor-critic (Haarnoja et al., 2018), written with pullback's tensors, networks and optimisers.

It learns Gymnasium's Pendulum-v1 in a few seconds, and exits with 0 only if it did.
"""

import sys
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

import pullback as pb

Weights = Mapping[str, pb.Tensor | pb.Variable]
Batch = Mapping[str, pb.Tensor]

STEPS, WARMUP, BATCH = 8000, 1000, 128
RATE, GAMMA, TAU = 2e-3, 0.98, 0.02


class Sac:
    """Its actions are from -1 to 1."""

    def __init__(self, observation_size: int, action_size: int, seed: int) -> None:
        self.action_size = action_size
        self.generator = pb.Generator(seed)
        self.actor = pb.Mlp("actor", observation_size, [64, 64], 2 * action_size, "relu")
        self.critics = [
            pb.Mlp(f"critic{n}", observation_size + action_size, [64, 64], 1, "relu") for n in (0, 1)
        ]

        self.actor_weights = pb.parameters(
            self.actor.init(self.generator) | {"log_temperature": pb.zeros(())}
        )
        self.critic_weights = pb.parameters(
            self.critics[0].init(self.generator) | self.critics[1].init(self.generator)
        )
        self.targets = pb.variables(self.critic_weights)
        self.actor_adam, self.critic_adam = (
            pb.Adam(self.actor_weights, RATE),
            pb.Adam(self.critic_weights, RATE),
        )

        # Each is traced once. From then on its Python does not run, and a whole update is one call into C++.
        self.act = pb.compile(lambda observation: pb.tanh(self.policy(observation).mode()))
        self.explore = pb.compile(lambda observation: self.draw(observation)[0])
        self.update = pb.compile(self.learn)

    def policy(self, observations: pb.Tensor) -> pb.Gaussian:
        outputs = self.actor(self.actor_weights, observations)
        return pb.Gaussian(outputs[..., : self.action_size], pb.clip(outputs[..., self.action_size :], -5, 2))

    def draw(self, observations: pb.Tensor) -> tuple[pb.Tensor, pb.Tensor]:
        gaussian = self.policy(observations)
        return gaussian.squash(gaussian.sample(self.generator))

    def values(self, weights: Weights, observations: pb.Tensor, actions: pb.Tensor) -> list[pb.Tensor]:
        both = pb.concatenate([observations, actions], axis=1)
        return [critic(weights, both).squeeze(1) for critic in self.critics]

    def soft_value(self, weights: Weights, observations: pb.Tensor) -> tuple[pb.Tensor, pb.Tensor]:
        """A fresh action's worth to the more cautious critic, with its bonus; and the policy's entropy."""
        actions, log_probs = self.draw(observations)
        temperature = pb.exp(pb.stop_gradient(self.actor_weights["log_temperature"]))
        return pb.minimum(
            *self.values(weights, observations, actions)
        ) - temperature * log_probs, -log_probs.mean()

    def learn(self, batch: Batch) -> None:
        future, _ = self.soft_value(self.targets, batch["next_observation"])
        target = pb.stop_gradient(batch["reward"] + pb.where(batch["terminated"], 0, GAMMA * future))
        first, second = self.values(self.critic_weights, batch["observation"], batch["action"])
        loss = pb.mean_squared_error(first, target) + pb.mean_squared_error(second, target)
        self.critic_adam.step(pb.grad(loss, self.critic_weights))
        pb.blend(self.targets, self.critic_weights, TAU)

        value, entropy = self.soft_value(self.critic_weights, batch["observation"])
        # The second term tunes the temperature towards an entropy of -1 for each of the action's elements.
        loss = -value.mean() + self.actor_weights["log_temperature"] * (
            pb.stop_gradient(entropy) + self.action_size
        )
        self.actor_adam.step(pb.grad(loss, self.actor_weights))


def train(agent: Sac, env: gymnasium.Env[Any, Any], seed: int) -> None:
    rng = np.random.default_rng(seed)
    replay: dict[str, Any] = {}
    observation, _ = env.reset(seed=seed)
    for step in range(STEPS):
        action = agent.explore(observation).numpy()
        next_observation, reward, terminated, truncated, _ = env.step(action)
        seen = {"observation": observation, "action": action, "reward": reward}
        for name, value in (seen | {"terminated": terminated, "next_observation": next_observation}).items():
            if name not in replay:
                replay[name] = np.zeros((STEPS, *np.shape(value)), np.float32)
            replay[name][step] = value
        observation = env.reset()[0] if terminated or truncated else next_observation
        if step >= WARMUP:
            rows = rng.integers(step + 1, size=BATCH)
            agent.update({name: column[rows] for name, column in replay.items()})


def score(agent: Sac, env: gymnasium.Env[Any, Any], episodes: int) -> float:
    total = 0.0
    for episode in range(episodes):
        observation, _ = env.reset(seed=1000 + episode)
        is_over = False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(agent.act(observation).numpy())
            total += float(reward)
            is_over = terminated or truncated
    return total / episodes


def main() -> None:
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    env: Any = gymnasium.wrappers.RescaleAction(gymnasium.make("Pendulum-v1"), np.float32(-1), np.float32(1))
    agent = Sac(observation_size=3, action_size=1, seed=seed)
    train(agent, env, seed)
    mean_return = score(agent, env, episodes=20)
    print(f"Mean return {mean_return:.0f}, where a random policy has about -1200")
    sys.exit(0 if mean_return > -400 else 1)


if __name__ == "__main__":
    main()
