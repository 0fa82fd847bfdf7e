"""One PPO update of the network of Mnih et al. (2015), on frames of 84 x 84 x 4 bytes.

It is 4 epochs over 8 x 128 steps, in minibatches of 256, with Adam and a clipped gradient.
"""

import argparse
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from common import THREADS, report, summary, timed

# isort: split
import numpy as np

ENVS, ROLLOUT, EPOCHS, BATCH, CHOICES = 8, 128, 4, 256, 6
ROWS = ENVS * ROLLOUT
CONVOLUTIONS = ((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1))  # Channels, filters, size and stride

rng = np.random.default_rng(0)
FRAMES = rng.integers(256, size=(ROWS, 84, 84, 4), dtype=np.uint8)
ACTIONS, TARGETS = rng.integers(CHOICES, size=ROWS), rng.normal(size=ROWS).astype(np.float32)
MINIBATCHES = np.concatenate([rng.permutation(ROWS) for _ in range(EPOCHS)]).reshape(-1, BATCH)

# What comes before each update, and the update
Work = tuple[Callable[[], None], Callable[[], object]]


def with_pullback() -> Work:
    from gymnasium import spaces

    import pullback as pb

    env = SimpleNamespace(
        num_envs=ENVS,
        single_observation_space=spaces.Box(0, 255, FRAMES.shape[1:], np.uint8),
        single_action_space=spaces.Discrete(CHOICES),
        metadata={"autoreset_mode": "Disabled"},
    )
    network: dict[str, Any] = {"hidden": [512], "activation": "relu", "shared_network": True}
    agent = pb.Agent("ppo", env, rollout=ROLLOUT, epochs=EPOCHS, batch=BATCH, entropy_weight=0.01, **network)
    frames, goes_on = FRAMES.reshape(ROLLOUT, ENVS, 84, 84, 4), np.zeros(ENVS, bool)

    def collect() -> None:
        for step, rewards in enumerate(TARGETS.reshape(ROLLOUT, ENVS)):
            agent.act(frames[step])
            agent.observe(frames[(step + 1) % ROLLOUT], rewards, goes_on, goes_on)

    return collect, agent.update


def with_torch() -> Work:
    import torch
    from torch import nn

    torch.set_num_threads(THREADS)
    layers = [layer for sizes in CONVOLUTIONS for layer in (nn.Conv2d(*sizes), nn.ReLU(inplace=True))]
    network = nn.Sequential(
        *layers, nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, CHOICES + 1)
    )
    network = network.to(memory_format=torch.channels_last)
    adam = torch.optim.Adam(network.parameters(), 3e-4, eps=1e-5, fused=True)
    frames, actions, targets = map(torch.from_numpy, (FRAMES, ACTIONS, TARGETS))

    def update() -> None:
        for rows in torch.from_numpy(MINIBATCHES):
            outputs, target = network(frames[rows].permute(0, 3, 1, 2) / 255), targets[rows]
            log_probs = outputs[:, 1:].log_softmax(-1)
            ratio = log_probs.gather(1, actions[rows, None])[:, 0].exp() * CHOICES
            surrogate = torch.minimum(ratio * target, ratio.clamp(0.8, 1.2) * target)
            entropy = -(log_probs.exp() * log_probs).sum(-1)
            adam.zero_grad()
            (0.5 * (outputs[:, 0] - target) ** 2 - surrogate - 0.01 * entropy).mean().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            adam.step()

    return lambda: None, update


def with_jax() -> Work:
    import jax
    import jax.numpy as jnp
    import optax

    shapes: list[tuple[int, ...]] = [
        (size, size, inputs, outputs) for inputs, outputs, size, _ in CONVOLUTIONS
    ]
    weights = [
        (jnp.float32(rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))), jnp.zeros(shape[-1]))
        for shape in [*shapes, (3136, 512), (512, CHOICES + 1)]
    ]
    adam = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(3e-4, eps=1e-5))
    state, data = (weights, adam.init(weights)), tuple(map(jnp.asarray, (FRAMES, ACTIONS, TARGETS)))

    def loss(weights: Any, frames: Any, actions: Any, target: Any) -> Any:
        x = frames / 255
        for (filters, bias), (*_, stride) in zip(weights, CONVOLUTIONS, strict=False):
            layout = ("NHWC", "HWIO", "NHWC")
            x = jax.nn.relu(
                jax.lax.conv_general_dilated(x, filters, (stride, stride), "VALID", None, None, layout) + bias
            )
        outputs = (
            jax.nn.relu(x.reshape(BATCH, -1) @ weights[3][0] + weights[3][1]) @ weights[4][0] + weights[4][1]
        )
        log_probs = jax.nn.log_softmax(outputs[:, 1:])
        ratio = jnp.exp(jnp.take_along_axis(log_probs, actions[:, None], 1)[:, 0]) * CHOICES
        surrogate = jnp.minimum(ratio * target, ratio.clip(0.8, 1.2) * target)
        entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
        return (0.5 * (outputs[:, 0] - target) ** 2 - surrogate - 0.01 * entropy).mean()

    def learn(state: Any, data: Any, rows: Any) -> Any:
        changes, moments = adam.update(jax.grad(loss)(state[0], *(each[rows] for each in data)), state[1])
        return optax.apply_updates(state[0], changes), moments

    jitted = jax.jit(learn)

    def update() -> object:
        latest = state
        for rows in MINIBATCHES:
            latest = jitted(latest, data, rows)
        return jax.block_until_ready(latest)

    return lambda: None, update


def main() -> None:
    libraries = {"pullback": with_pullback, "torch": with_torch, "jax": with_jax}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", choices=libraries, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    prepare, update = libraries[args.lib]()
    runs = []
    for _ in range(1 + args.repeats):
        prepare()
        runs.append(timed(update))
    report(lib=args.lib, threads=THREADS, **summary(runs[1:]))


if __name__ == "__main__":
    main()
