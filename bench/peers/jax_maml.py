"""One second-order MAML meta-gradient of a Gaussian policy on fixed random data, in jitted JAX.

Both losses are -mean(log_prob * advantage), and every inner step reuses the task's first samples.
"""

import argparse
import itertools

from common import report, summary, timed

# isort: split
import jax
import jax.numpy as jnp
import numpy as np

NETWORKS = {"point": ((2, 100, 100, 2), jax.nn.relu), "cheetah": ((20, 64, 64, 6), jnp.tanh)}
INNER_LR, TASKS, SAMPLES = 0.1, 20, 2000

Arrays = list[jax.Array]


def problem(sizes: tuple[int, ...]) -> tuple[Arrays, Arrays]:
    """The weights; and observations, actions and advantages for before and after adaptation."""
    rng = np.random.default_rng(0)
    layers = itertools.pairwise(sizes)
    weights = [rng.uniform(-1, 1, shape) / np.sqrt(i) for i, o in layers for shape in ((i, o), (o,))]
    log_std = np.zeros(sizes[-1])
    data = [rng.standard_normal((TASKS, SAMPLES, *tail)) for tail in 2 * (sizes[:1], sizes[-1:], ())]
    return [jnp.float32(w) for w in (*weights, log_std)], [jnp.float32(d) for d in data]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=NETWORKS, default="point")
    parser.add_argument("--inner-steps", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    sizes, activation = NETWORKS[args.network]

    def loss(w: Arrays, observations: jax.Array, actions: jax.Array, advantages: jax.Array) -> jax.Array:
        mean = activation(activation(observations @ w[0] + w[1]) @ w[2] + w[3]) @ w[4] + w[5]
        log_probs = jnp.sum(-0.5 * ((actions - mean) * jnp.exp(-w[6])) ** 2 - w[6], -1)
        return -jnp.mean(log_probs * advantages)

    def task_loss(weights: Arrays, task: Arrays) -> jax.Array:
        for _ in range(args.inner_steps):
            gradients = jax.grad(loss)(weights, *task[:3])
            weights = [w - INNER_LR * g for w, g in zip(weights, gradients, strict=True)]
        return loss(weights, *task[3:]) / TASKS

    def by_scan(weights: Arrays, data: Arrays) -> Arrays:
        def add(total: Arrays, task: Arrays) -> tuple[Arrays, None]:
            return jax.tree.map(jnp.add, total, jax.grad(task_loss)(weights, task)), None

        total: Arrays = jax.lax.scan(add, [jnp.zeros_like(w) for w in weights], data)[0]
        return total

    by_vmap = jax.grad(lambda weights, data: jax.vmap(task_loss, (None, 0))(weights, data).sum())
    arguments = problem(sizes)

    def measure(name: str) -> dict[str, float]:
        compiled = jax.jit(by_scan if name == "scan" else by_vmap).lower(*arguments).compile()
        runs = [timed(lambda: jax.block_until_ready(compiled(*arguments))) for _ in range(args.repeats + 1)]
        return summary(runs[1:])

    # Which way of visiting the tasks is faster depends on the machine.
    report(**min(measure("scan"), measure("vmap"), key=lambda times: times["wall_s"]))


if __name__ == "__main__":
    main()
