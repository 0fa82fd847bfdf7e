"""Every name that a release listed in its surface.txt is still there."""

import ast
import os
from pathlib import Path

import pytest
import surface
from command import run, settings


def _arguments(line):
    """The arguments that may go by position; the names and stars; and the arguments that are required."""
    parsed = ast.parse(f"lambda {line[line.index('(') + 1 : -1]}: 0").body[0].value.args
    ordered = ["" for _ in parsed.posonlyargs] + [each.arg for each in parsed.args]
    required = {name or place for place, name in enumerate(ordered[: len(ordered) - len(parsed.defaults)])}
    required |= {
        each.arg for each, default in zip(parsed.kwonlyargs, parsed.kw_defaults, strict=True) if not default
    }
    names = {each.arg for each in parsed.args + parsed.kwonlyargs}
    stars = {star for star, there in (("*", parsed.vararg), ("**", parsed.kwarg)) if there}
    return ordered, names | stars, required


def _serves(new, old):
    """Whether a line of today's allows all that an old one did, as a function with a new option does."""
    if not (old.startswith("python ") and "(" in old and new.startswith(old[: old.index("(") + 1])):
        return new == old
    (old_order, old_names, old_required), (order, names, required) = _arguments(old), _arguments(new)
    return order[: len(old_order)] == old_order and names >= old_names and required <= old_required


@pytest.mark.parametrize(
    ("new", "serves"),
    [
        ("f(a, b=..., e=..., *, d=..., c=...)", True),
        ("f(a=..., b=..., c=...)", True),
        ("f(x, b=..., *, c=...)", False),
        ("f(a, b, *, c=...)", False),
        ("f(a, b=...)", False),
        ("f(a, c=..., b=...)", False),
        ("f(a, b=..., *, c=..., d)", False),
        ("g(a, b=..., *, c=...)", False),
    ],
)
def test_only_a_signature_that_takes_every_old_call_serves(new, serves):
    assert _serves(f"python {new}", "python f(a, b=..., *, c=...)") == serves


def test_nothing_is_gone():
    promised = {
        line for file in Path(__file__).parent.glob("*/surface.txt") for line in file.read_text().splitlines()
    }
    if os.environ["PULLBACK_HAS_WALKER"] == "0":
        promised -= {"gymnasium pullback/BipedalWalker-v3", "gymnasium pullback/StumpTracks"}
    today = surface.lines()
    gone = [old for old in sorted(promised.difference(today)) if not any(_serves(new, old) for new in today)]
    assert promised
    assert not gone, "\n".join(gone)


def test_exit_statuses_tell_bad_input_from_failure():
    run("train", "ppo", "no-such-environment", status=2)
    run("train", "ddpg", "Pendulum-v1", *settings("hidden=4 warmup=8 critic_lr=1e30"), status=1)
