"""A short-sighted learner tunes its own discount and reward weights, by differentiating through its updates.

It steers a cart to rest, but learns from only eight steps at a time, so on the true cost it never learns to
brake. The meta-gradient is checked against finite differences. It needs: pip install . matplotlib
"""

import argparse
from pathlib import Path

import numpy as np

import pullback as pb

Named = dict[str, pb.Tensor]

A, B = np.array([[1, 0.1], [0, 1]]), np.array([[0], [0.1]])  # Position and speed, pushed by a force
STATE_COSTS, ACTION_COST = np.array([1.0, 0.01]), 0.1
WINDOW, EPISODE, UPDATES, LR = 8, 100, 5, 0.1


def cost(gain: pb.Tensor, steps: int, gamma: pb.TensorLike, state_costs: pb.TensorLike) -> pb.Tensor:
    """That of the policy u = -gain x. As it is quadratic, two starts stand for all."""
    state, costs = pb.eye(2, dtype=np.float64), []
    for step in range(steps):
        action = -state @ gain
        costs.append(gamma**step * ((state**2 * state_costs).sum() + ACTION_COST * (action**2).sum()))  # type: ignore[operator]
        state = state @ A.T + action @ B.T
    return pb.stack(costs).sum()


def learn(gain: pb.Tensor, meta: Named) -> pb.Tensor:
    for _ in range(UPDATES):
        gain = gain - LR * pb.grad(cost(gain, WINDOW, pb.sigmoid(meta["gamma"]), pb.exp(meta["costs"])), gain)
    return gain


def true_cost_after_learning(gain: pb.Tensor, meta: Named) -> tuple[pb.Tensor, pb.Tensor]:
    learned = learn(gain, meta)
    return cost(learned, EPISODE, 1.0, STATE_COSTS), learned


def least_cost() -> float:
    """By Riccati's equation."""
    p = np.zeros((2, 2))
    for _ in range(EPISODE):
        p = np.diag(STATE_COSTS) + A.T @ p @ (A - B @ np.linalg.solve(ACTION_COST + B.T @ p @ B, B.T @ p @ A))
    return float(np.trace(p))


def run(meta_lr: float, iterations: int = 200) -> np.ndarray:
    """For each iteration: the true cost, the discount, and the weights of position and speed."""
    meta = pb.parameters({"gamma": pb.tensor(1.5), "costs": pb.tensor(np.log(STATE_COSTS))})
    gain, adam = pb.Variable(np.full((2, 1), 0.5), parameter=True), pb.Adam(meta, meta_lr)

    check = pb.gradcheck(lambda given: true_cost_after_learning(gain.read(), given)[0], meta)
    if not check:
        raise SystemExit(str(check))

    @pb.compile
    def iterate() -> pb.Tensor:
        now = {name: value.read() for name, value in meta.items()}
        total, learned = true_cost_after_learning(gain.read(), now)
        adam.step(pb.grad(pb.log(total), now))
        gain.assign(learned)
        return pb.concatenate([pb.stack([total, pb.sigmoid(now["gamma"])]), pb.exp(now["costs"])])

    return np.array([iterate().numpy() for _ in range(iterations)])


def draw(fixed: np.ndarray, tuned: np.ndarray, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 3), layout="constrained")
    left, right = figure.subplots(1, 2, subplot_kw={"xlabel": "iteration"})
    left.plot(np.stack([fixed[:, 0], tuned[:, 0]], 1), label=["fixed", "tuned"])
    left.axhline(least_cost(), color="gray", linestyle=":", label="optimum")
    left.set_ylabel("true cost")
    right.semilogy(tuned[:, 1:], label=["discount", "weight of position", "weight of speed"])
    left.legend()
    right.legend()
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, help="a file to draw the curves in")
    args = parser.parse_args()
    fixed, tuned = run(meta_lr=0), run(meta_lr=0.05)
    print(f"The true cost is {fixed[-1, 0]:.3f} when fixed, and {tuned[-1, 0]:.3f} when tuned.")
    print(f"The least that is possible is {least_cost():.3f}.")
    if args.picture:
        draw(fixed, tuned, args.picture)


if __name__ == "__main__":
    main()
