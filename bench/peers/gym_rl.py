"""TD3 or SAC on a Gymnasium environment at the usual sizes: 256-256 ReLU, batch 256, and an update a step.

Each library does a short and a long run. Their difference leaves out starting, compiling and the warm-up.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from common import THREADS, report, timed

# isort: split
import gymnasium
import numpy as np

Tree: TypeAlias = Any  # Any nest of arrays
Trainer: TypeAlias = Callable[[int], object]  # Takes the steps

WARMUP, WIDTH, BATCH, REPLAY, LR, GAMMA, TAU = 1000, 256, 256, 100_000, 3e-4, 0.99, 0.005


def pullback_trainer(algorithm: str, name: str) -> Trainer:
    import pullback as pb

    # SAC's preset for the task would do less work than the peers do.
    usual: dict[str, Any] = (
        {"actor_delay": 1, "tau": 0.005, "initial_temperature": 1} if algorithm == "sac" else {}
    )

    def train(steps: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            pb.train(
                algorithm, partial(gymnasium.make, name), steps=steps, envs=1, hidden=[WIDTH] * 2,
                activation="relu", batch=BATCH, warmup=WARMUP, updates_per_step=1, replay=REPLAY,
                actor_lr=LR, critic_lr=LR, normalize_observations=False, threads=THREADS, progress=False,
                out=folder, eval_episodes=0, **usual,
            )  # fmt: skip

    return train


def sb3_trainer(algorithm: str, name: str) -> Trainer:
    import torch
    from stable_baselines3 import SAC, TD3

    torch.set_num_threads(THREADS)
    sizes = {"buffer_size": REPLAY, "learning_starts": WARMUP, "batch_size": BATCH}
    settings = {"learning_rate": LR, "policy_kwargs": {"net_arch": [WIDTH] * 2}, "device": "cpu"}
    kind = SAC if algorithm == "sac" else TD3
    return lambda steps: kind("MlpPolicy", gymnasium.make(name), **sizes, **settings).learn(steps)


def jax_trainer(algorithm: str, name: str) -> Trainer:
    """An update and the next action are one jitted call. The replay is a NumPy array."""
    import jax
    import jax.numpy as jnp
    import optax

    env: Any = gymnasium.make(name)
    adam = optax.adam(LR)
    (n,), (m,) = env.observation_space.shape, env.action_space.shape

    def init(key: Tree, inputs: int, outputs: int) -> Tree:
        sizes = inputs, WIDTH, WIDTH, outputs
        return [
            (jax.random.uniform(each, (i, o), minval=-(i**-0.5), maxval=i**-0.5), jnp.zeros(o))
            for each, i, o in zip(jax.random.split(key, 3), sizes[:-1], sizes[1:], strict=True)
        ]

    def mlp(layers: Tree, x: Tree) -> Tree:
        for weight, bias in layers[:-1]:
            x = jax.nn.relu(x @ weight + bias)
        return x @ layers[-1][0] + layers[-1][1]

    def q_values(critics: Tree, observation: Tree, action: Tree) -> Tree:
        return jnp.stack([mlp(each, jnp.concatenate([observation, action], -1))[:, 0] for each in critics])

    def descend(state: Tree, part: str, loss: Callable[[Tree], Tree]) -> Tree:
        change, moments = adam.update(jax.grad(loss)(state[part]), state[f"{part}_adam"])
        return state | {part: optax.apply_updates(state[part], change), f"{part}_adam": moments}

    def update(state: Tree, batch: Tree, noise: Tree, latest: Tree, trains_actor: bool) -> Tree:
        seen, action, following = batch[:, :n], batch[:, n : n + m], batch[:, n + m : -2]
        target_critics, target_actor = state["targets"]
        chosen = jnp.clip(
            jnp.tanh(mlp(target_actor, following)) + jnp.clip(0.2 * noise[1:], -0.5, 0.5), -1, 1
        )
        goal = batch[:, -2] + GAMMA * batch[:, -1] * q_values(target_critics, following, chosen).min(0)
        state = descend(state, "critics", lambda c: ((q_values(c, seen, action) - goal) ** 2).mean(1).sum())
        if trains_actor:
            first = state["critics"][:1]
            state = descend(state, "actor", lambda a: -q_values(first, seen, jnp.tanh(mlp(a, seen))).mean())
            state["targets"] = optax.incremental_update(
                (state["critics"], state["actor"]), state["targets"], TAU
            )
        return state, jnp.clip(jnp.tanh(mlp(state["actor"], latest)) + 0.1 * noise[0], -1, 1)

    def draw(actor: Tree, seen: Tree, noise: Tree) -> Tree:
        mean, log_std = jnp.split(mlp(actor, seen), 2, -1)
        log_std = log_std.clip(-20, 2)
        sample = mean + jnp.exp(log_std) * noise
        log_slope = 2 * (jnp.log(2) - sample - jax.nn.softplus(-2 * sample))
        return jnp.tanh(sample), -(0.5 * (noise**2 + jnp.log(2 * jnp.pi)) + log_std + log_slope).sum(-1)

    def soft_update(state: Tree, batch: Tree, noise: Tree, latest: Tree, _: bool) -> Tree:
        seen, action, following = batch[:, :n], batch[:, n : n + m], batch[:, n + m : -2]
        alpha = jnp.exp(state["actor"][1])
        chosen, log_probs = draw(state["actor"][0], following, noise[1 : 1 + BATCH])
        future = q_values(state["targets"], following, chosen).min(0) - alpha * log_probs
        goal = batch[:, -2] + GAMMA * batch[:, -1] * future
        state = descend(state, "critics", lambda c: ((q_values(c, seen, action) - goal) ** 2).mean(1).sum())

        def actor_loss(actor: Tree) -> Tree:
            chosen, log_probs = draw(actor[0], seen, noise[1 + BATCH :])
            tuning = -actor[1] * (jax.lax.stop_gradient(log_probs) - m)
            return (alpha * log_probs - q_values(state["critics"], seen, chosen).min(0) + tuning).mean()

        state = descend(state, "actor", actor_loss)
        state["targets"] = optax.incremental_update(state["critics"], state["targets"], TAU)
        return state, draw(state["actor"][0], latest, noise[0])[0]

    is_soft = algorithm == "sac"
    jitted = jax.jit(soft_update if is_soft else update, static_argnums=4, donate_argnums=0)

    def train(steps: int) -> None:
        keys, rng = jax.random.split(jax.random.key(0), 3), np.random.default_rng(0)
        actor = (init(keys[0], n, 2 * m), jnp.zeros(())) if is_soft else init(keys[0], n, m)
        state = {"actor": actor, "critics": [init(key, n + m, 1) for key in keys[1:]]}
        state |= {f"{part}_adam": adam.init(weights) for part, weights in state.items()}
        state["targets"] = jax.tree.map(jnp.copy, state["critics"] if is_soft else (state["critics"], actor))
        replay, observation = np.zeros((steps, 2 * n + m + 2), np.float32), env.reset(seed=0)[0]
        for step in range(steps):
            if step < WARMUP:
                action = rng.uniform(-1, 1, m)
            else:
                batch, noise = (
                    replay[rng.integers(step, size=BATCH)],
                    rng.standard_normal((1 + BATCH * (1 + is_soft), m), np.float32),
                )
                state, chosen = jitted(
                    state, batch, noise, observation.astype(np.float32), is_soft or step % 2 == 0
                )
                action = np.asarray(chosen)
            following, reward, terminated, truncated, _ = env.step(action * env.action_space.high)
            replay[step] = np.concatenate([observation, action, following, [reward, not terminated]])
            observation = env.reset()[0] if terminated or truncated else following

    return train


def main() -> None:
    trainers = {"pullback": pullback_trainer, "jax": jax_trainer, "sb3": sb3_trainer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", choices=trainers, required=True)
    parser.add_argument("--algo", choices=["td3", "sac"], default="td3")
    parser.add_argument("--env", default="HalfCheetah-v5")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    train = trainers[args.lib](args.algo, args.env)

    def seconds(steps: int) -> float:
        return timed(partial(train, WARMUP + 20 + steps)).wall_s

    seconds(0)
    wall_s = float(np.median([seconds(args.steps) - seconds(0) for _ in range(args.repeats)]))
    report(**vars(args), threads=THREADS, wall_s=wall_s, steps_per_s=args.steps / wall_s)


if __name__ == "__main__":
    main()
