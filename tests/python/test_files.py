"""A run's files, as other programs read them."""

import csv
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from worlds import command


@pytest.fixture(autouse=True)
def trained(in_scratch_folder: None) -> None:
    settings = ["--set", "hidden=8", "--set", "warmup=100", "--set", "log_every=100"]
    assert (
        command("train", "ddpg", "Pendulum-v1", "--steps", "300", "--out", "run", *settings).returncode == 0
    )
    assert command("export", "run", "--format", "safetensors", "--out", "run.safetensors").returncode == 0


@pytest.mark.parametrize("name", ["run/checkpoint.safetensors", "run/best.safetensors", "run.safetensors"])
def test_safetensors_opens_it_and_zlib_agrees_with_its_checksums(name: str) -> None:
    assert load_file(name)["policy.0.weight"].shape == (3, 8)
    with safe_open(name, "numpy") as file:
        metadata = file.metadata()
    whole = Path(name).read_bytes()
    data_start = 8 + int.from_bytes(whole[:8], "little")
    assert metadata["header_crc32"] == whole[41:49].decode() == f"{zlib.crc32(whole[49:data_start]):08x}"
    assert metadata["data_crc32"] == f"{zlib.crc32(whole[data_start:]):08x}"


def test_an_edited_checkpoint_is_taken_only_without_its_checksums() -> None:
    name = "run/checkpoint.safetensors"
    tensors = {key: np.array(value) for key, value in load_file(name).items()}
    with safe_open(name, "numpy") as file:
        metadata = file.metadata()
    tensors["agent.actor.0.bias"] += 1
    save_file(tensors, name, metadata)
    assert "checksum" in command("train", "--resume", "run", "--steps", "310").stderr
    save_file(tensors, name, {key: value for key, value in metadata.items() if not key.endswith("crc32")})
    assert command("train", "--resume", "run", "--steps", "310").returncode == 0


def test_the_metrics_are_a_table_of_numbers() -> None:
    with Path("run/metrics.csv").open(newline="") as file:
        rows = list(csv.DictReader(file, strict=True))
    assert [row["steps"] for row in rows] == ["101", "201", "300"]
    assert [row["length"] for row in rows] == ["", "200", ""]
    assert all(np.isfinite(float(cell or 0)) for row in rows for cell in row.values())
