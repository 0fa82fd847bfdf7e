"""Each algorithm's loss and gradient on one fixed batch: python record_jax.py > jax.inc

The losses are written from the papers, in float64 JAX, and share nothing with the library but its names.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy
from jax.scipy.stats import multivariate_normal, norm

jax.config.update("jax_enable_x64", True)
Array = Any
Tree = dict[str, Array]
random = numpy.random.default_rng(0)
ROWS, OBSERVATIONS, HIDDEN = 12, 3, 4


def draw(*shape: int, scale: float = 1) -> Array:
    return jnp.asarray(numpy.round(scale * random.normal(size=shape), 3))


def record(prefix: str, tree: Tree) -> None:
    for name, value in tree.items():
        shape = ", ".join(map(str, jnp.shape(value)))
        print(
            f'{{"{prefix}.{name}", {{{shape}}}, {{{", ".join(repr(float(x)) for x in jnp.ravel(value))}}}}},'
        )


def record_loss(prefix: str, loss: Callable[[Tree], Array], weights: Tree) -> None:
    value, gradient = jax.value_and_grad(loss)(weights)
    record(prefix, {"value": value})
    record(f"{prefix}.weights", weights)
    record(f"{prefix}.gradient", gradient)


def network(name: str, inputs: int, outputs: int) -> Tree:
    shapes = {
        "0.weight": (inputs, HIDDEN),
        "0.bias": (HIDDEN,),
        "1.weight": (HIDDEN, outputs),
        "1.bias": (outputs,),
    }
    return {f"{name}.{part}": draw(*shape, scale=0.5) for part, shape in shapes.items()}


def forward(w: Tree, name: str, x: Array, activation: Callable[[Array], Array] = jnp.tanh) -> Array:
    return (
        activation(x @ w[f"{name}.0.weight"] + w[f"{name}.0.bias"]) @ w[f"{name}.1.weight"]
        + w[f"{name}.1.bias"]
    )


def log_prob_and_entropy(w: Tree, observations: Array, actions: Array) -> tuple[Array, Array]:
    outputs = forward(w, "actor", observations)
    if "actor.log_std" in w:
        std = jnp.exp(w["actor.log_std"])
        return norm.logpdf(actions, outputs, std).sum(-1), 0.5 * jnp.log(2 * jnp.pi * jnp.e * std**2).sum()
    log_p = jax.nn.log_softmax(outputs)
    return log_p[jnp.arange(len(actions)), actions], -(jnp.exp(log_p) * log_p).sum(-1).mean()


def surrogate(ratio: Array, advantages: Array, clip: float) -> Array:
    return jnp.minimum(ratio * advantages, jnp.clip(ratio, 1 - clip, 1 + clip) * advantages).mean()


def experience(w: Tree) -> Tree:
    """Its log-probabilities are far enough from the policy's for some ratios to be clipped on each side."""
    observations = draw(ROWS, OBSERVATIONS)
    actions = draw(ROWS, 2) if "actor.log_std" in w else jnp.asarray(random.integers(2, size=ROWS))
    log_probs = jnp.round(log_prob_and_entropy(w, observations, actions)[0], 3) + draw(ROWS, scale=0.3)
    return {
        "observations": observations,
        "actions": actions,
        "log_probs": log_probs,
        "advantages": draw(ROWS),
    }


def ppo(prefix: str, head: Tree) -> None:
    weights = network("actor", OBSERVATIONS, 2) | network("critic", OBSERVATIONS, 1) | head
    batch = experience(weights) | {"returns": draw(ROWS)}

    def loss(w: Tree) -> Array:
        log_probs, entropy = log_prob_and_entropy(w, batch["observations"], batch["actions"])
        errors = forward(w, "critic", batch["observations"])[:, 0] - batch["returns"]
        gain = surrogate(jnp.exp(log_probs - batch["log_probs"]), batch["advantages"], 0.2)
        return -gain + 0.5 * (errors**2).mean() - 0.01 * entropy

    record(prefix, batch)
    record_loss(prefix, loss, weights)


def ddpg(prefix: str, count: int, noise: float) -> None:
    def all_critics() -> Tree:
        return {k: v for i in range(count) for k, v in network(f"critic{i}", OBSERVATIONS + 2, 1).items()}

    def q(w: Tree, i: int, observations: Array, actions: Array) -> Array:
        return forward(w, f"critic{i}", jnp.hstack([observations, actions]), jax.nn.relu)[:, 0]

    def act(w: Tree, observations: Array) -> Array:
        return jnp.tanh(forward(w, "actor", observations, jax.nn.relu))

    actor, critics = network("actor", OBSERVATIONS, 2), all_critics()
    targets = network("actor", OBSERVATIONS, 2) | all_critics()
    s, a, r, after = draw(ROWS, OBSERVATIONS), draw(ROWS, 2, scale=0.4), draw(ROWS), draw(ROWS, OBSERVATIONS)
    ended, smoothing = draw(ROWS) > 0.5, draw(ROWS, 2, scale=noise)
    next_a = jnp.clip(act(targets, after) + smoothing, -1, 1)
    y = r + 0.99 * ~ended * jnp.stack([q(targets, i, after, next_a) for i in range(count)]).min(0)

    record(prefix, {"observations": s, "actions": a, "rewards": r, "next_observations": after})
    record(prefix, {"terminated": ended, "smoothing": smoothing})
    record(f"{prefix}.targets", targets)
    record_loss(
        f"{prefix}.critic", lambda w: sum(((q(w, i, s, a) - y) ** 2).mean() for i in range(count)), critics
    )
    record_loss(f"{prefix}.actor", lambda w: -q(critics, 0, s, act(w, s)).mean(), actor)


def maml() -> None:
    """ProMP (Rothfuss et al., 2019), with two inner steps on the likelihood-ratio objective."""
    weights = network("actor", OBSERVATIONS, 2) | {"actor.log_std": draw(2, scale=0.2)}
    batches = [experience(weights) for _ in range(3)]
    player = {name: value + draw(*value.shape, scale=0.1) for name, value in weights.items()}

    def ratio(w: Tree, batch: Tree) -> Array:
        return jnp.exp(
            log_prob_and_entropy(w, batch["observations"], batch["actions"])[0] - batch["log_probs"]
        )

    def kl_from_player(w: Tree, batch: Tree) -> Array:
        (m, s), (n, t) = (
            (forward(p, "actor", batch["observations"]), jnp.exp(p["actor.log_std"])) for p in (player, w)
        )
        return (jnp.log(t / s) + (s**2 + (m - n) ** 2) / (2 * t**2) - 0.5).sum(-1).mean()

    def loss(w: Tree) -> Array:
        penalty = 0
        for batch in batches[:2]:
            penalty += kl_from_player(w, batch) / 2
            ascent = jax.grad(lambda p, b: (ratio(p, b) * b["advantages"]).mean())(w, batch)
            w = {name: w[name] + 0.1 * ascent[name] for name in w}
        return -surrogate(ratio(w, batches[2]), batches[2]["advantages"], 0.3) + 0.05 * penalty

    for index, batch in enumerate(batches):
        record(f"maml.batch{index}", batch)
    record("maml.player", player)
    record_loss("maml", loss, weights)


def spdl() -> None:
    """The objective of Klink et al. (2020), and the Hessian of the divergence that bounds a step."""

    def moments(theta: Array) -> tuple[Array, Array]:
        lower = jnp.diag(jnp.exp(theta[3:6])).at[jnp.tril_indices(3, -1)].set(theta[6:])
        return theta[:3], lower @ lower.T

    def kl(a: Array, b: Array) -> Array:
        (m, p), (n, q) = moments(a), moments(b)
        ratio = jnp.linalg.solve(q, p)
        return (
            jnp.trace(ratio) + (n - m) @ jnp.linalg.solve(q, n - m) - 3 - jnp.log(jnp.linalg.det(ratio))
        ) / 2

    theta, target, tasks, values = draw(9, scale=0.3), draw(9, scale=0.3), draw(ROWS, 3), draw(ROWS)
    log_probs = multivariate_normal.logpdf(tasks, *moments(theta + draw(9, scale=0.1)))

    def objective(w: Tree) -> Array:
        ratios = jnp.exp(multivariate_normal.logpdf(tasks, *moments(w["teacher"])) - log_probs)
        return (ratios * values).mean() - 0.7 * kl(w["teacher"], target)

    record("spdl", {"tasks": tasks, "log_probs": log_probs, "values": values, "target": target})
    record("spdl", {"curvature": jax.hessian(lambda moved: kl(theta, moved))(theta)})
    record_loss("spdl", objective, {"teacher": theta})


def sac() -> None:
    """Haarnoja et al. (2018), with a target entropy of -1 for each of two elements."""
    seen, following, actions = draw(ROWS, OBSERVATIONS), draw(ROWS, OBSERVATIONS), jnp.tanh(draw(ROWS, 2))
    rewards, terminated, noise = draw(ROWS), 1.0 * (draw(ROWS) > 0.7), draw(ROWS, 2)
    actor, temperature = network("actor", OBSERVATIONS, 4), {"log_temperature": draw(scale=0.5)}
    critics, targets = (
        network("critic0", OBSERVATIONS + 2, 1) | network("critic1", OBSERVATIONS + 2, 1) for _ in range(2)
    )
    alpha = jnp.exp(temperature["log_temperature"])

    def choose(w: Tree, x: Array) -> tuple[Array, Array]:
        mean, log_std = jnp.split(forward(w, "actor", x), 2, -1)
        sample = mean + jnp.exp(log_std) * noise
        return jnp.tanh(sample), (
            norm.logpdf(sample, mean, jnp.exp(log_std)) + 2 * jnp.log(jnp.cosh(sample))
        ).sum(-1)

    def q_values(w: Tree, x: Array, chosen: Array) -> Array:
        return jnp.stack([forward(w, f"critic{i}", jnp.hstack([x, chosen]))[:, 0] for i in range(2)])

    def actor_loss(w: Tree) -> Array:
        chosen, log_probs = choose(w, seen)
        return (alpha * log_probs - q_values(critics, seen, chosen).min(0)).mean()

    next_actions, next_log_probs = choose(actor, following)
    goals = rewards + 0.99 * (1 - terminated) * (
        q_values(targets, following, next_actions).min(0) - alpha * next_log_probs
    )
    record("sac", {"observations": seen, "actions": actions, "rewards": rewards, "terminated": terminated})
    record("sac", {"next_observations": following, "noise": noise})
    record("sac.targets", targets)
    record_loss("sac.critic", lambda w: ((q_values(w, seen, actions) - goals) ** 2).mean(1).sum(), critics)
    record_loss("sac.actor", actor_loss, actor)
    record_loss(
        "sac.temperature",
        lambda w: -(w["log_temperature"] * (choose(actor, seen)[1] - 2)).mean(),
        temperature,
    )


def main() -> None:
    print(f"// Written by record_jax.py, with JAX {jax.__version__}.")
    ppo("ppo_box", {"actor.log_std": draw(2, scale=0.2)})
    ppo("ppo_discrete", {})
    ddpg("ddpg", count=1, noise=0)
    ddpg("td3", count=2, noise=0.5)
    maml()
    spdl()
    sac()


if __name__ == "__main__":
    main()
