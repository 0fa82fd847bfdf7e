"""Every kind of policy acts alike in the library, as C, and in ONNX Runtime."""

import ctypes
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium import spaces
from worlds import Noise, Residual, train_briefly

import pullback as pb

VECTOR, SCREEN = spaces.Box(-9, 9, (3,)), spaces.Box(0, 255, (14, 13, 2), np.uint8)
MIXED = spaces.Dict(
    screen=spaces.Box(0, 255, (3, 7, 7), np.uint8),
    gears=spaces.MultiDiscrete([2, 3]),
    lamps=spaces.MultiBinary(2),
    speed=VECTOR,
)
TORQUES = spaces.Box(np.array([-2, 0], np.float32), np.array([2, 1], np.float32))

CASES = {
    "mlp": (VECTOR, TORQUES, False, {"activation": "elu", "layer_norm": True}),
    "memory": (VECTOR, TORQUES, False, {"memory": 5}),
    "image": (SCREEN, TORQUES, False, {"activation": "silu"}),
    "masks": (spaces.Discrete(4, start=2), spaces.Discrete(5, start=-2), True, {}),
    "buttons": (VECTOR, spaces.MultiBinary(3), True, {"memory": 3, "shared_network": True}),
    "whole numbers": (VECTOR, spaces.Box(-50, 50, (2,), np.int64), False, {}),
    "all": (MIXED, spaces.MultiDiscrete([3, 4], start=[1, 0]), True, {"memory": 4}),
    "own": (MIXED, TORQUES, False, {"network": Residual, "memory": 4}),
}


class InC:
    def __init__(self, policy, is_masked):
        policy.export("policy.h")
        state, mask = ", s" if policy.state_size else "", ", m" if is_masked else ""
        call = f"policy_{'step' if state else 'act'}(o{state}{mask}, a)"
        source = f"int run(const float* o, float* s, const unsigned char* m, float* a) {{ return {call}; }}"
        Path("run.c").write_text(f'#include "policy.h"\n{source}\n')
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wconversion", "-Werror", "-O1", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, "run.c", "-o", "run.so", "-lm"], check=True)
        self._run = ctypes.CDLL(str(Path("run.so").absolute())).run

    def __call__(self, *arrays):
        return self._run(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))


def in_onnx(policy):
    policy.export("policy.onnx")
    onnx.checker.check_model("policy.onnx", full_check=True)
    return onnxruntime.InferenceSession("policy.onnx")


@pytest.mark.parametrize("case", CASES)
def test_exports_act_as_the_library_does_for_a_thousand_steps(case):
    observation_space, action_space, is_masked, options = CASES[case]
    env = Noise(observation_space, action_space, is_masked)
    train_briefly(lambda: Noise(observation_space, action_space, is_masked), lr=0.002, **options)
    policy = pb.load("run").policy
    session, in_c = in_onnx(policy), InC(policy, is_masked)
    state, c_state = None, np.zeros(policy.state_size, np.float32)
    onnx_state, c_action = c_state[None].copy(), np.zeros(action_space.shape or 1, np.float32)
    taken = set()
    for step in range(1000):
        observation, info = env.reset(seed=step)
        mask = info.get("action_mask")
        action, state = policy.step(observation, state, mask)
        env.step(action)
        taken.add(str(action))

        row = spaces.flatten(observation_space, observation).astype(np.float32)
        allowed = np.array(mask if is_masked else [], bool)
        given = {"observation": row[None], "state": onnx_state, "mask": allowed[None]}
        names = [each.name for each in session.get_outputs()]
        found = dict(
            zip(
                names,
                session.run(None, {each.name: given[each.name] for each in session.get_inputs()}),
                strict=True,
            )
        )
        onnx_state = found.get("next_state", onnx_state)
        assert in_c(row, c_state, allowed, c_action) == 0
        assert found["action"].dtype.kind == np.asarray(action).dtype.kind
        for theirs in ((c_action, c_state), (found["action"][0], onnx_state[0])):
            np.testing.assert_allclose(np.ravel(theirs[0]), np.ravel(action), rtol=0, atol=1e-5)
            np.testing.assert_allclose(theirs[1], state, rtol=1e-5, atol=1e-5)
    assert len(taken) > 3


@pytest.mark.parametrize("algorithm", ["td3", "sac"])
def test_onnx_takes_batches_and_gives_no_action_for_a_row_that_is_not_finite(algorithm):
    run = pb.train(
        algorithm,
        lambda: gymnasium.make("Pendulum-v1"),
        steps=40,
        warmup=20,
        hidden=[4],
        progress=False,
        guards=False,
    )
    rows = np.array([[1, 0, 2], [0, np.inf, 0], [0, 1, -1]], np.float32)
    (actions,) = in_onnx(run.policy).run(None, {"observation": rows})
    assert np.isnan(actions[1]).all()
    np.testing.assert_allclose(actions[::2], run.act(rows[::2]), atol=1e-5)


OPS = {
    "arithmetic": lambda x: (x % 0.7 + x // -0.7) * abs(x) ** 1.5 / (2 + pb.floor(x) ** 2),
    "functions": lambda x: pb.sin(x) + pb.cos(x) * pb.log1p(pb.exp(-x)) - pb.sqrt(pb.log(2 + x * x)),
    "comparisons": lambda x: (
        pb.where((x < 0) | (x >= 1), pb.maximum(x, -1), pb.minimum(x, 0.5)) + (x == x[:, :1])
    ),
    "reductions": lambda x: pb.softmax(x, -1) + pb.max(x, -1, keepdims=True) - pb.var(x, -1, keepdims=True),
    "moves": lambda x: pb.concatenate([x[:, ::-1], x[:, [2, 0]]], -1)[:, 1:4],
    "attention": lambda x: (pb.softmax(x[:, :, None] @ x[:, None, :], -1) @ x[:, :, None])[:, :, 0],
}


@pytest.mark.parametrize("name", OPS)
def test_onnx_has_every_kind_of_op(name):
    class Network:
        def __init__(self, _name, _inputs, outputs):
            self.outputs = outputs

        def init(self, _generator):
            return {"gain": np.ones(1)}

        def __call__(self, weights, x):
            return OPS[name](x * weights["gain"])[:, : self.outputs]

    agent = pb.Agent(
        "ppo", Noise(VECTOR, spaces.Box(-np.inf, np.inf, (3,))), network=Network, normalize_observations=False
    )
    rows = np.random.default_rng(1).normal(size=(50, 3)).astype(np.float32)
    (actions,) = in_onnx(agent.policy()).run(None, {"observation": rows})
    np.testing.assert_allclose(actions, OPS[name](pb.tensor(rows)).numpy(), rtol=1e-5, atol=1e-5)


def test_a_file_must_say_its_format():
    with pytest.raises(pb.InputError, match=r"\.onnx, \.h or \.safetensors"):
        pb.Agent("ppo", Noise(VECTOR, TORQUES)).policy().export("policy.pt")
