"""SelfPacedTeacher, called as TeachMyAgent's controller calls its own."""

import gc
import itertools
import json
import pickle
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

RECORDED = json.loads((Path(__file__).parents[1] / "algos/spdl_updates.json").read_text())["cases"]


def teacher_with(**options: Any) -> pb.SelfPacedTeacher:
    usual = {
        "env_reward_lb": -150,
        "env_reward_ub": 350,
        "update_frequency": 40,
        "update_offset": 80,
        "seed": 0,
    }
    usual["alpha_function"] = pb.PercentageAlphaFunction(offset=0, percentage=1)
    teacher = pb.SelfPacedTeacher([0, 0], [3, 6], **usual | options)
    teacher.value_estimator = lambda states: states[:, :1]
    return teacher


def play(teacher: pb.SelfPacedTeacher, episodes: int) -> list[Any]:
    tasks = []
    for _ in range(episodes):
        tasks.append(task := teacher.sample_task())
        teacher.record_initial_state(task, 1 + task / 10)
        for done in (False, True):
            teacher.step_update(task, None, np.float32([1]), task, done)
        teacher.episodic_update(task, 2, False)
    return tasks


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["name"])
def test_reproduces_teachmyagents_updates(case: dict[str, Any]) -> None:
    given, expected = case["inputs"], case["outputs"]
    size, count = given["dim"], len(given["values"])
    alpha = pb.PercentageAlphaFunction(given["alpha_offset"], given["zeta"])
    teacher = pb.SelfPacedTeacher(
        [-1e3] * size, [1e3] * size, 1, 0, 1, count + 1, 0,
        lambda update, *rest: alpha(update + given["iteration"] - 1, *rest),
        {"mean": given["weights_before"][:size], "variance": np.array(given["covariance_before"])},
        {"mean": given["target_weights"][:size], "variance": np.array(given["target_covariance"])},
        given["max_kl"], given["std_lower_bound"], given["kl_threshold"], given["cg"],
        given["use_avg_performance"], reference=True,
    )  # fmt: skip
    teacher.value_estimator = lambda states: states[:, 0]
    assert teacher.target_context_kl() == pytest.approx(expected["kl_to_target_before"])
    for task, value in zip(given["contexts"], given["values"], strict=True):
        teacher.record_initial_state(task, [value])
        teacher.step_update(None, None, given["avg_performance"], None, True)
        teacher.episodic_update(task, 0, False)
    if expected["status"] == "rejected":
        with pytest.warns(UserWarning, match="line search"):
            teacher.step_update(None, None, 0, None, False)
    else:
        teacher.step_update(None, None, 0, None, False)

    log = teacher.dump({})
    assert_allclose(log["mean"], [expected["weights_after"][:size]], atol=1e-8)
    assert_allclose(log["covariance"], [expected["covariance_after"]], atol=1e-8)
    assert_allclose(log["kl"], [expected["kl_to_target"]], rtol=1e-7)
    teacher.save("weights")
    saved = np.load("weights.npy")
    assert saved.dtype == np.float32
    assert_allclose(saved, expected["weights_after"], rtol=1e-6, atol=1e-8)


def test_tasks_logs_and_samples_have_the_controllers_forms() -> None:
    teacher = teacher_with(target_dist={"mean": [2.5, 1], "variance": 0.01}, update_frequency=4e1)
    assert teacher.non_exploratory_task_sampling()["infos"] == {"bk_index": -1, "task_infos": None}
    tasks = np.array(play(teacher, 1000))
    assert tasks.dtype == np.float32
    assert ((tasks >= teacher.mins) & (tasks <= teacher.maxs)).all()
    assert_allclose(teacher.mean, [2.5, 1], atol=0.1)
    log = pickle.loads(pickle.dumps(teacher.dump({"theirs": 1})))
    assert set(log) == {"theirs", "mean", "covariance", "steps", "algo_iterations", "kl"}
    assert (log["steps"], log["algo_iterations"]) == (list(range(80, 2001, 40)), list(range(1, 50)))
    assert teacher.non_exploratory_task_sampling()["infos"]["bk_index"] == 48
    assert (teacher.env_reward_lb, teacher.env_reward_ub) == (-150, 350)


def test_loads_numpys_files() -> None:
    teacher = teacher_with()
    types = (np.float32, ">f4", ">f8", np.float16, np.longdouble, ">i2", np.int64)
    for count, (dtype, version, shape) in enumerate(itertools.product(types, (1, 2, 3), ((5,), (5, 1)))):
        with Path("weights.npy").open("wb") as file:
            np.lib.format.write_array(
                file, np.array([-count, 2, 0, 1, 3], dtype).reshape(shape), (version, 0)
            )
        teacher.load("weights.npy")
        assert_allclose(teacher.mean, [-count, 2])
        assert_allclose(teacher.covariance, [[1, 3], [3, 9 + np.e**2]], rtol=1e-6)


def test_the_box_of_tasks() -> None:
    teacher = teacher_with()
    mean, covariance = teacher.create_dist_from_bounds([0, 2], [4, 2], subspace=False)
    assert_allclose(mean, [2, 2])
    assert_allclose(covariance, np.diag([1, 1e-6]))
    assert_allclose(teacher.covariance, np.diag([0.3**2, 0.6**2]))
    assert_allclose(teacher.rescale_task([0, 9], (-1, 1)), [1.5, 6])
    assert_allclose(teacher.inverse_rescale_task([1.5, -9]), [0.5, 0])


def test_a_seed_repeats_and_a_pickle_continues() -> None:
    teacher, twin = teacher_with(), teacher_with()
    assert_array_equal(play(teacher, 50), play(twin, 50))
    teacher.non_exploratory_task_sampling()
    revived = pickle.loads(pickle.dumps(teacher))
    revived.value_estimator = teacher.value_estimator
    assert_array_equal(play(revived, 50), play(twin, 50))
    assert not np.array_equal(teacher_with(seed=None).mean, teacher_with(seed=None).mean)


@pytest.mark.parametrize("reference", [False, True])
def test_takes_the_bounds_and_thresholds_that_teachmyagent_takes(reference: bool) -> None:
    play(teacher_with(kl_threshold=5, reference=reference), 41)
    teacher = teacher_with(std_lower_bound=np.array([2, 4]), kl_threshold=0, reference=reference)
    play(teacher, 41)
    assert (np.diag(np.linalg.cholesky(teacher.covariance)) >= np.array([2, 4]) - 1e-12).all()


def test_the_estimator_gets_states_as_they_were_given() -> None:
    teacher, seen = teacher_with(update_frequency=2, update_offset=0), []
    teacher.value_estimator = lambda states: seen.append(states) or [1.0, 2.0]
    images = np.arange(8, dtype=np.uint8).reshape(2, 2, 2)
    tasks = [teacher.sample_task(environment=each) for each in range(2)]
    for each in range(2):
        teacher.record_initial_state(tasks[each], images[each], environment=each)
    for each in range(2):
        teacher.episodic_update(tasks[each], 0, False, environment=each)
    for _ in range(2):
        teacher.step_update(None, None, 0, None, False)
    assert_array_equal(seen[0], images, strict=True)


def test_a_state_of_integers_does_not_round_the_others() -> None:
    teacher, seen = teacher_with(update_frequency=1, update_offset=0), []
    teacher.value_estimator = lambda states: seen.append(states) or [1.0, 2.0]
    for state in ([0.5], [2]):
        teacher.record_initial_state(task := teacher.sample_task(), state)
        teacher.episodic_update(task, 0, False)
    teacher.step_update(None, None, 0, None, False)
    assert_array_equal(seen[0], [[0.5], [2]])


def test_mistakes_are_named() -> None:
    for options, words in (
        ({"std_lower_bound": 1}, "kl_threshold"),
        ({"std_lower_bound": np.ones(3), "kl_threshold": 1}, "2 elements"),
        ({"cg_parameters": {"damping": 1}}, "cg_damping"),
        ({"update_frequency": 0.5}, "whole"),
        ({"seed": -1}, "seed must be"),
    ):
        with pytest.raises(pb.InputError, match=words):
            teacher_with(**options)
    teacher = teacher_with()
    teacher.value_estimator = lambda states: None
    with pytest.raises(pb.InputError, match="value_estimator"):
        play(teacher, 40)
    with pytest.warns(UserWarning, match="skipped"):
        teacher_with(update_frequency=1, update_offset=0).step_update(None, None, 0, None, False)


def test_a_teacher_whose_estimator_refers_to_it_is_collected() -> None:
    teacher = teacher_with()
    teacher.value_estimator = teacher.rescale_task
    reference = weakref.ref(teacher)
    del teacher
    gc.collect()
    assert reference() is None
