"""Derivatives from 1000-digit arithmetic: python record_awkward_points.py > awkward_points.inc

Each function is its textbook formula, with none of the library's rearrangements.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations_with_replacement
from math import inf
from typing import Any

import mpmath
from mpmath import exp, log, mp, mpf, pi, sqrt, tanh

Real = Any  # mpmath's numbers
Points = Sequence[Sequence[float]]
mp.dps = 1000
STEP = mpf(10) ** -200


def weighted(values: Sequence[Real]) -> Real:
    """Makes one number of several, leaving out those that are masked."""
    return sum(weight * value for weight, value in zip((1, -2, 5), values, strict=True) if value != -inf)


def softmax(*logits: Real) -> list[Real]:
    weights = [exp(logit) for logit in logits]
    return [weight / sum(weights) for weight in weights]


def variance(*x: Real) -> Real:
    return sum((value - sum(x) / len(x)) ** 2 for value in x) / len(x)


def log_density(mean: Real, log_std: Real, x: Real) -> Real:
    return log(exp(-(((x - mean) / exp(log_std)) ** 2) / 2) / (exp(log_std) * sqrt(2 * pi)))


def gaussian_kl(m: Real, s: Real, n: Real, t: Real) -> Real:
    return log(exp(t) / exp(s)) + (exp(2 * s) + (m - n) ** 2) / (2 * exp(2 * t)) - mpf(1) / 2


def moments(x: Real, y: Real, log_a: Real, log_c: Real, b: Real) -> tuple[Real, Real]:
    lower = mp.matrix([[exp(log_a), 0], [b, exp(log_c)]])
    return mp.matrix([x, y]), lower * lower.T


def full_log_density(*weights: Real) -> Real:
    mean, covariance = moments(*weights)
    offset = mp.matrix([1, 2]) - mean
    return -((offset.T * covariance**-1 * offset)[0] + log(mp.det(2 * pi * covariance))) / 2


def full_kl(*weights: Real) -> Real:
    (m, p), (n, q) = moments(*weights), moments(1, 2, 0, 0, 0.5)
    ratio = q**-1 * p
    return (ratio[0, 0] + ratio[1, 1] + ((n - m).T * q**-1 * (n - m))[0] - 2 - log(mp.det(ratio))) / 2


def categorical_kl(*logits: Real) -> Real:
    return sum(
        p * log(p / q) for p, q in zip(softmax(*logits[:3]), softmax(*logits[3:]), strict=True) if p > 0
    )


def clip(x: Real, low: float, high: float) -> Real:
    return min(max(x, low), high)


def cholesky(a: Real, b: Real, c: Real) -> Real:
    return weighted([sqrt(a), b / sqrt(a), sqrt(c - b * b / a)])


LINE: Points = [[x] for x in (0, 1e-300, -1e-300, 40, -40, 700, -700, 1e300, -1e300)]
POSITIVE: Points = [[1e-50], [1], [1e50]]
LOGITS: Points = [
    [0, 0, 0],
    [1e-300, 0, -1e-300],
    [1000, 1000, 999],
    [-1000, -1000, -1001],
    [1e15, 1e15, 0],
    [0, -800, 40],
    [0, -inf, 1],
    [-inf, -inf, 3],
]
FUNCTIONS: dict[str, tuple[Callable[..., Real], Points]] = {
    "sigmoid": (lambda x: 1 / (1 + exp(-x)), LINE),
    "softplus": (lambda x: log(1 + exp(x)), LINE),
    "tanh": (tanh, LINE),
    "square": (lambda x: x * x, [[0], [1e-150], [-1e150]]),
    "log": (log, POSITIVE),
    "sqrt": (sqrt, POSITIVE),
    "log1p": (lambda x: log(1 + x), [[0], [1e-300], [-1 + 1e-15], [1e50]]),
    "divide": (lambda a, b: a / b, [[0, 1e-50], [1e200, 1e200], [1e-50, -1e-50]]),
    "pow": (lambda x, y: x**y, [[1, 0], [2, 0], [1e-50, 2.5], [1e50, -1], [1e-50, 1]]),
    "polynomial": (lambda x: 5 + 4 * x + 3 * x**2 + 2 * x**3, [[0], [1e-300], [-1e50]]),
    "clip": (lambda x: exp(clip(x, -1, 1)), [[0], [1 - 1e-15], [1 + 1e-15], [-1e300]]),
    "tied_surrogate": (lambda x: min(3 * exp(x), 3 * clip(exp(x), 0.8, 1.2)), [[0], [-5], [5]]),
    "tied_extremes": (lambda x, y: max(x * y, y * x, -1) * min(x * x, x * x, 9), [[1, 2], [0, 0]]),
    "logsumexp": (lambda *x: log(sum(exp(value) for value in x)), LOGITS),
    "softmax": (lambda *x: weighted(softmax(*x)), LOGITS),
    "log_softmax": (lambda *x: weighted([log(p) for p in softmax(*x)]), LOGITS),
    "mean": (lambda *x: sum(x) / 3, [[0, 0, 0], [1e300, -1e300, 3e300]]),
    "variance": (variance, [[0, 0, 0], [7, 7, 7], [1e8, 1e8 + 1, 1e8 + 5], [1e-100, 0, 0], [1e100, 0, 0]]),
    "standardize": (
        lambda *x: weighted([(value - sum(x) / 3) / sqrt(variance(*x)) for value in x]),
        [[1, 1, 2], [1e-9, 0, 3e-9], [1e30, 0, -2e30]],
    ),
    "mean_squared_error": (lambda a, b: (a - b) ** 2, [[0, 0], [1e150, 1e150], [1e-150, 0]]),
    "scan": (
        lambda a, b, decay: weighted([a, b + decay * a, decay * (b + decay * a)]),
        [[1, 2, 0], [0, 0, 0]],
    ),
    "clip_norm": (
        lambda *x: weighted(x) / max(1, sqrt(sum(value**2 for value in x))),
        [[0, 0, 0], [1e-200, 0, 0], [0, 1 + 1e-15, 0], [1e30, 0, -1e30]],
    ),
    "adam_step": (lambda g: g / (abs(g) + 0.001), [[1e-30], [-1e-9], [0.003]]),
    "cholesky": (cholesky, [[1, 0, 1], [1e-40, 0, 1e40], [1, 1, 1 + 2**-20]]),
    "solve_triangular": (lambda a, b, c: 1 / a + (1 - b / a) / c, [[1, 0, 1], [1e-30, 1, 1e30]]),
    "Gaussian::log_prob": (log_density, [[0, 0, 0], [1, -30, 1], [0, 100, 1e40], [1e8, 0, 1e8 + 40]]),
    "Gaussian::entropy": (lambda s: log(2 * pi * mp.e * exp(2 * s)) / 2, [[0], [-800], [800]]),
    "Gaussian::squash": (
        lambda mean, s, x: log_density(mean, s, x) - log(1 - tanh(x) ** 2),
        [[0, 0, 0], [12, 0, 12], [40, -3, 40], [-400, 1, -401]],
    ),
    "Gaussian::kl": (gaussian_kl, [[0, 0, 0, 0], [3, -30, 3, -30], [0, -400, 1, 0], [0, 50, 1e20, 40]]),
    "FullGaussian::log_prob": (
        full_log_density,
        [[1, 2, 0, 0, 0], [1, 2, -20, -20, 0], [0, 0, 30, -10, 1e8]],
    ),
    "FullGaussian::kl": (full_kl, [[1, 2, 0, 0, 0.5], [1, 2, -40, -40, 0], [1e8, 0, 30, 0, 0]]),
    "Categorical::log_prob": (lambda *x: log(softmax(*x)[2]), LOGITS),
    "Categorical::entropy": (lambda *x: -sum(p * log(p) for p in softmax(*x) if p > 0), LOGITS),
    "Categorical::kl": (
        categorical_kl,
        [[0] * 6, [0, -inf, 1, 2, 0, 1], [0, -inf, 1, 2, -inf, 1], [0, -800, 1, 1000, 1000, 0]],
    ),
}


@cache
def partial(function: Callable[..., Real], point: tuple[Real, ...], by: tuple[int, ...]) -> Real:
    """Nested central differences, whose error is far below the smallest float64."""
    if not by:
        return function(*point)
    up, down = (tuple(x + step * (i == by[0]) for i, x in enumerate(point)) for step in (STEP, -STEP))
    return (partial(function, up, by[1:]) - partial(function, down, by[1:])) / (2 * STEP)


def literal(value: float) -> str:
    return repr(float(value) + 0.0).replace("inf", "HUGE_VAL")


def main() -> None:
    print(f"// Written by record_awkward_points.py, with mpmath {mpmath.__version__}.")
    for name, (function, points) in FUNCTIONS.items():
        for point in points:
            orders = []
            for order in range(4):
                partials = [
                    partial(function, tuple(map(mpf, point)), by)
                    for by in combinations_with_replacement(range(len(point)), order)
                ]
                orders.append("{" + ", ".join(map(literal, partials)) + "}")
            print(f'{{"{name}", {{{", ".join(map(literal, point))}}}, {{{", ".join(orders)}}}}},')


if __name__ == "__main__":
    main()
