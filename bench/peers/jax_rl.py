"""Fully jitted PPO, DDPG and TD3 on a JAX Pendulum-v1: one XLA program for the whole training run.

PPO's defaults are RLtools' Pendulum benchmark. All noise is drawn in bulk, outside the inner scans.
Set JAX_PLATFORMS=cuda to run on a GPU.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from common import report, summary, timed, workload_parser

# isort: split
import jax
import jax.numpy as jnp
from jax import Array, lax, random

Layers: TypeAlias = list[tuple[Array, Array]]
Network: TypeAlias = Callable[[Layers, Array], Array]
Tree: TypeAlias = Any  # Any nest of arrays

ACTIVATIONS = {"relu": jax.nn.relu, "tanh": jnp.tanh}
HORIZON = 200
LR, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 1e-8


def env_reset(key: Array, shape: tuple[int, ...]) -> Array:
    return random.uniform(key, (*shape, 2), minval=-1.0, maxval=1.0) * jnp.array([jnp.pi, 1.0])


def env_observe(state: Array) -> Array:
    return jnp.stack([jnp.cos(state[..., 0]), jnp.sin(state[..., 0]), state[..., 1]], -1)


def env_step(state: Array, action: Array) -> tuple[Array, Array]:
    """The next state and the reward. Actions are in [-1, 1], and are scaled to the range of the torque."""
    angle, speed, torque = state[..., 0], state[..., 1], 2 * jnp.clip(action, -1, 1)
    cost = ((angle + jnp.pi) % (2 * jnp.pi) - jnp.pi) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
    speed = jnp.clip(speed + (15 * jnp.sin(angle) + 3 * torque) * 0.05, -8, 8)
    return jnp.stack([angle + speed * 0.05, speed], -1), -cost


def mlp_init(key: Array, inputs: int, hidden: int) -> Layers:
    sizes, layers = (inputs, hidden, hidden, 1), []
    for layer_key, fan_in, fan_out in zip(random.split(key, 3), sizes[:-1], sizes[1:], strict=True):
        bound = fan_in**-0.5
        drawn = random.uniform(layer_key, (fan_in + 1, fan_out), minval=-bound, maxval=bound)
        layers.append((drawn[:-1], drawn[-1]))
    return layers


def mlp(activation: str, layers: Layers, x: Array) -> Array:
    for weight, bias in layers[:-1]:
        x = ACTIVATIONS[activation](x @ weight + bias)
    weight, bias = layers[-1]
    return (x @ weight + bias)[..., 0]


def blend(old: Tree, new: Tree, share: float) -> Tree:
    return jax.tree.map(lambda a, b: (1 - share) * a + share * b, old, new)


def adam_init(params: Tree) -> Tree:
    zeros = jax.tree.map(jnp.zeros_like, params)
    return jnp.int32(0), zeros, zeros


def descend(loss: Callable[[Tree], Array], params: Tree, moments: Tree) -> tuple[Tree, Tree]:
    """One step of Adam, spelled out so that a machine needs JAX alone."""
    count, mean, square = moments
    gradient, count = jax.grad(loss)(params), count + 1
    mean = blend(mean, gradient, 1 - BETA1)
    square = blend(square, jax.tree.map(jnp.square, gradient), 1 - BETA2)
    first, second = 1 - BETA1**count, 1 - BETA2**count

    def step(weight: Array, m: Array, v: Array) -> Array:
        return weight - LR * (m / first / (jnp.sqrt(v / second) + EPSILON))

    return jax.tree.map(step, params, mean, square), (count, mean, square)


def shuffle(key: Array, count: int) -> Array:
    """random.permutation sorts, which suits a GPU. On a CPU, an inside-out Fisher-Yates loop is faster."""
    if jax.default_backend() != "cpu":
        return random.permutation(key, count)
    partners = random.randint(key, (count,), 0, jnp.arange(1, count + 1))

    def place(i: Array, order: Array) -> Array:
        order = lax.dynamic_update_index_in_dim(order, order[partners[i]], i, 0)
        return lax.dynamic_update_index_in_dim(order, i, partners[i], 0)

    return lax.fori_loop(0, count, place, jnp.zeros(count, jnp.int32))


def ppo_minibatch(network: Network, learner: Tree, batch: Array) -> tuple[Tree, None]:
    observation = batch[:, :3]
    action, old_log_prob, advantage, target = batch[:, 3:].T
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)

    def loss(params: Tree) -> Array:
        mean, log_std = network(params["actor"], observation), params["log_std"]
        ratio = jnp.exp(-0.5 * ((action - mean) * jnp.exp(-log_std)) ** 2 - log_std - old_log_prob)
        surrogate = jnp.minimum(ratio * advantage, jnp.clip(ratio, 0.8, 1.2) * advantage)
        return 0.5 * jnp.mean((network(params["critic"], observation) - target) ** 2) - surrogate.mean()

    return descend(loss, *learner), None


def ppo(args: argparse.Namespace, network: Network, key: Array) -> Tree:
    """Returns the trained actor."""
    gamma, lam, shape, rows = 0.9, 0.95, (args.rollout, args.envs), args.rollout * args.envs

    def iteration(carry: Tree, inputs: Tree) -> tuple[Tree, None]:
        (params, moments, state), (key, index) = carry, inputs
        noise_key, reset_key, order_key = random.split(key, 3)
        noise = random.normal(noise_key, shape)
        done = (index * args.rollout + jnp.arange(args.rollout) + 1) % HORIZON == 0

        def act(state: Array, inputs: Tree) -> tuple[Array, Tree]:
            offset, fresh, ends = inputs
            observation = env_observe(state)
            action = network(params["actor"], observation) + offset
            state, reward = env_step(state, action)
            return jnp.where(ends, fresh, state), (observation, action, reward)

        per_step = (noise * jnp.exp(params["log_std"]), env_reset(reset_key, shape), done)
        state, (observation, action, reward) = lax.scan(act, state, per_step)
        seen = jnp.concatenate([observation, env_observe(state)[None]])
        value = network(params["critic"], seen.reshape(-1, 3)).reshape(args.rollout + 1, args.envs)
        live = 1.0 - done[:, None]  # As in RLtools, a truncated step has no advantage.
        surprise = (reward + gamma * value[1:] - value[:-1]) * live
        _, advantage = lax.scan(
            lambda later, step: (step[0] + step[1] * later,) * 2,
            jnp.zeros(args.envs),
            (surprise, gamma * lam * live),
            reverse=True,
        )
        log_prob = -0.5 * noise**2 - params["log_std"]
        columns = jnp.stack([action, log_prob, advantage, advantage + value[:-1]], -1)
        data = jnp.concatenate([observation, columns], -1).reshape(rows, 7)
        order = lax.map(lambda key: shuffle(key, rows), random.split(order_key, args.epochs))
        (params, moments), _ = lax.scan(
            partial(ppo_minibatch, network), (params, moments), data[order.reshape(-1, args.batch)]
        )
        return (params, moments, state), None

    keys, iterations = random.split(key, 4), args.steps // rows
    params = {
        "actor": mlp_init(keys[0], 3, args.hidden),
        "critic": mlp_init(keys[1], 3, args.hidden),
        "log_std": jnp.log(jnp.float32(2)),
    }
    start = (params, adam_init(params), env_reset(keys[2], (args.envs,)))
    (params, _, _), _ = lax.scan(
        iteration, start, (random.split(keys[3], iterations), jnp.arange(iterations))
    )
    return params["actor"]


def squashed(network: Network, actor: Layers, observation: Array) -> Array:
    return jnp.tanh(network(actor, observation))


def q_value(network: Network, critic: Layers, observation: Array, action: Array) -> Array:
    return network(critic, jnp.concatenate([observation, action[:, None]], -1))


def off_policy(args: argparse.Namespace, network: Network, key: Array) -> Tree:
    """DDPG has one critic. TD3 has two, and moves its actor and targets every second step."""
    gamma, tau, warmup, td3 = 0.99, 0.005, 100, args.algo == "td3"
    delay, updates = (2 if td3 else 1), args.steps - warmup
    keys = random.split(key, 8)
    starts = env_reset(keys[2], (args.steps // HORIZON + 2,))

    def collect(env: Tree, time: Array, action: Array) -> Tree:
        state, replay = env
        after, reward = env_step(state, action)
        row = jnp.concatenate([env_observe(state), action[None], reward[None], env_observe(after)])
        state = jnp.where((time + 1) % HORIZON == 0, starts[(time + 1) // HORIZON], after)
        return state, lax.dynamic_update_index_in_dim(replay, row, time, 0)

    def step(carry: Tree, inputs: Tree, trains_actor: bool) -> Tree:
        env, actor, critics, targets, actor_moments, critic_moments = carry
        time, noise, rows, smoothing = inputs
        env = collect(env, time, jnp.clip(squashed(network, actor, env_observe(env[0])) + noise, -1, 1))
        batch = env[1].at[rows].get(mode="promise_in_bounds")
        observation, following = batch[:, :3], batch[:, 5:]
        next_action = squashed(network, targets[0], following)
        if td3:
            next_action = jnp.clip(next_action + smoothing, -1, 1)
        future = jnp.stack([q_value(network, critic, following, next_action) for critic in targets[1]])
        target = batch[:, 4] + gamma * jnp.min(future, 0)

        def critic_loss(critics: list[Layers]) -> Array:
            return sum(jnp.mean((network(critic, batch[:, :4]) - target) ** 2) for critic in critics)

        def actor_loss(actor: Layers) -> Array:
            return -q_value(network, critics[0], observation, squashed(network, actor, observation)).mean()

        critics, critic_moments = descend(critic_loss, critics, critic_moments)
        if trains_actor:
            actor, actor_moments = descend(actor_loss, actor, actor_moments)
            targets = blend(targets, (actor, critics), tau)
        return env, actor, critics, targets, actor_moments, critic_moments

    def block(carry: Tree, inputs: Tree) -> tuple[Tree, None]:
        for i in range(delay):
            carry = step(carry, [x[i] for x in inputs], i == 0)
        return carry, None

    env, _ = lax.scan(
        lambda env, inputs: (collect(env, *inputs), None),
        (starts[0], jnp.zeros((args.steps, 8))),
        (jnp.arange(warmup), random.uniform(keys[3], (warmup,), minval=-1.0, maxval=1.0)),
    )
    time = jnp.arange(warmup, args.steps)
    rows = (random.uniform(keys[5], (updates, args.batch)) * (time[:, None] + 1)).astype(jnp.int32)
    inputs = (
        time,
        0.1 * random.normal(keys[4], (updates,)),
        jnp.minimum(rows, time[:, None]),
        jnp.clip(0.2 * random.normal(keys[6], (updates, args.batch)), -0.5, 0.5),
    )
    actor = mlp_init(keys[0], 3, args.hidden)
    critics = [mlp_init(key, 4, args.hidden) for key in random.split(keys[1], 2 if td3 else 1)]
    start = (env, actor, critics, (actor, critics), adam_init(actor), adam_init(critics))
    end, _ = lax.scan(block, start, [x.reshape(updates // delay, delay, *x.shape[1:]) for x in inputs])
    return end[1]


def mean_return(policy: Network, actor: Layers) -> Array:
    def step(state: Array, _: None) -> tuple[Array, Array]:
        return env_step(state, policy(actor, env_observe(state)))

    _, rewards = lax.scan(step, env_reset(random.key(999), (100,)), length=HORIZON)
    return rewards.sum(0).mean()


def main() -> None:
    args = workload_parser(__doc__).parse_args()
    is_ppo, network = args.algo == "ppo", partial(mlp, args.activation)

    keys = [random.key(seed) for seed in range(args.repeats)]
    train = jax.jit(partial(ppo if is_ppo else off_policy, args, network))
    compiled = timed(lambda: train.lower(keys[0]).compile())

    def finish(key: Array) -> Tree:
        return jax.block_until_ready(compiled.result(key))

    runs = [timed(partial(finish, key)) for key in keys]
    score = jax.jit(partial(mean_return, network if is_ppo else partial(squashed, network)))
    report(
        **vars(args),
        lib="jax",
        compile_wall_s=compiled.wall_s,
        compile_cpu_s=compiled.cpu_s,
        **summary(runs),
        returns=[round(float(score(run.result)), 1) for run in runs],
    )


if __name__ == "__main__":
    main()
