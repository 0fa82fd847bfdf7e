"""Lists the names that today's build offers to scripts and Python programs, a line for each."""

import dataclasses
import inspect
import json
import re
from pathlib import Path

import gymnasium
import tiny_runs
from command import answer, run, settings

import pullback as pb
import pullback.envs

MADE_BY_THE_LIBRARY = (pb.Policy, pb.Run)


def _overloads(function):
    """Argument lists, with ... for each default and no types."""
    if hasattr(function, "__nb_signature__"):
        for line, *_ in function.__nb_signature__:
            arguments = re.sub(r"\[[^][]*(\[[^][]*\][^][]*)*\]", "", re.search(r"\((.*)\) ->", line)[1])
            yield re.sub(r"= [^,]*", "=...", re.sub(r":[^,=]*", "", arguments))
    elif inspect.isfunction(function):
        bare = [
            each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
            for each in inspect.signature(function).parameters.values()
        ]
        yield str(inspect.Signature(bare))[1:-1].replace("Ellipsis", "...")


def _calls(name, function, is_method=False):
    for arguments in _overloads(function):
        yield f"{name}({re.sub(r'^[^,]*(, /)?(, )?', '', arguments) if is_method else arguments})"


def _python_lines():
    for name in pb.__all__:
        value = getattr(pb, name)
        if not inspect.isclass(value):
            yield from list(_calls(name, value)) or [name]
        elif issubclass(value, Exception):
            yield from (f"{name} is {base.__name__}" for base in value.__mro__[1:-3])
        else:
            yield name
            if value not in MADE_BY_THE_LIBRARY:
                yield from _calls(name, value.__init__, is_method=True)
            fields = (
                [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
            )
            for member in [*dir(value), *fields]:
                if not member.startswith("_"):
                    is_method = not isinstance(inspect.getattr_static(value, member, None), staticmethod)
                    path = f"{name}.{member}"
                    yield from list(_calls(path, getattr(value, member, None), is_method)) or [path]


def _flag_lines():
    for command in re.findall(r"^  (\w+)  ", run("--help").stdout, re.MULTILINE):
        yield command
        for flag in re.findall(r"^  (?:-\w,)?(--[\w-]+)", run(command, "--help").stdout, re.MULTILINE):
            yield f"{command} {flag}"


def _option_lines():
    for algorithm in {algorithm for algorithm, *_ in tiny_runs.BUILT_IN.values()}:
        options = pb.options(algorithm)
        yield from (f"{algorithm} {key} = {json.dumps(default)}" for key, default in options.items())
        for key, choices in re.findall(
            r'^(\w+) = ".*\n.*\((\w+(?:, \w+)* or \w+)\)$', str(options), re.MULTILINE
        ):
            yield from (f"{algorithm} {key} may be {choice}" for choice in re.split(", | or ", choices))


def _keys(path, value):
    if isinstance(value, list):
        for each in value:
            yield from _keys(f"{path}[]", each)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield f"{path}.{key}"
            yield from _keys(f"{path}.{key}", each)


def _output_lines():
    for name in ("ppo", "ddpg", "td3", "sac", "shac", "maml", "spdl"):
        yield from _keys(f"json train {name} ", tiny_runs.train(name, "--out", name))
        yield from _keys(f"json eval {name} ", answer("eval", name, "--episodes=2"))
        header = Path(name, "metrics.csv").read_text().splitlines()[0]
        yield from (f"column {name} {column}" for column in header.split(","))
    yield from _keys("json adapt ", answer("adapt", "maml", "--task=0,0"))
    yield from _keys("json train seeds ", tiny_runs.train("maml", "--seeds=2", "--out=seeds"))
    yield from _keys("json eval seeds ", answer("eval", "seeds", "--episodes=2"))
    yield from _keys(
        "json gradcheck ", answer("gradcheck", "ddpg", "Pendulum-v1", "--order=1", *settings("hidden=4"))
    )
    tiny_runs.train(
        "td3", "--out=saturated", *settings("actor_lr=10 activation=tanh")
    )  # So that there are findings
    yield from _keys("json explain ", answer("explain", "saturated"))


def lines():
    """It leaves some runs in the working folder."""
    return sorted(
        {
            *(f"python {line}" for line in _python_lines()),
            *(f"gymnasium {name}" for name in gymnasium.registry if name.startswith("pullback/")),
            *(f"command {line}" for line in _flag_lines()),
            *(f"option {line}" for line in _option_lines()),
            *_output_lines(),
        }
    )
