"""Records an episode."""

import contextlib
import functools
import importlib.util
import math
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pullback._apart import apart
from pullback._core import InputError
from pullback._description import close, is_vector, mask_in, mask_method
from pullback._names import Named
from pullback._policy import Policy
from pullback._vector import masks_method

_FASTEST, _LONGEST, _LONGEST_IN_REPORT = 30, 600, 30  # Frames a second, and seconds of video
_SECONDS_FOR_REPORT = 10
_ENCODERS: dict[str, dict[str, Any]] = {
    ".webm": {
        "codec": "libvpx",
        "bitrate": "400k",
        "output_params": ["-deadline", "realtime", "-cpu-used", "4"],
    },
    ".mp4": {},
    ".gif": {"codec": "gif", "pix_fmt_out": "rgb8", "quality": None},
}


def can_encode() -> bool:
    return importlib.util.find_spec("imageio_ffmpeg") is not None


@contextlib.contextmanager
def _rendering(env: Any) -> Iterator[Any]:
    """Gives None if it cannot render."""
    if is_vector(env):
        yield env if env.render_mode == "rgb_array" else None
        return
    made = env() if callable(env) else env
    can_render = "rgb_array" in getattr(made, "metadata", {}).get("render_modes", ())
    if can_render and made.render_mode != "rgb_array" and isinstance(env, Named):
        close(made)
        made = env(render_mode="rgb_array")
    if can_render and made.render_mode != "rgb_array":
        made.unwrapped.render_mode = "rgb_array"
    try:
        yield made if getattr(made, "render_mode", None) == "rgb_array" else None
    finally:
        close(made)


def _frames(policy: Policy, env: Any, seed: int, stride: int) -> Iterator[Any]:
    """Of a vector, they are its first environment's."""
    is_one = not is_vector(env)
    ask_for_mask = (mask_method if is_one else masks_method)(env) if policy.is_masked else None
    with warnings.catch_warnings(action="ignore"):  # EnvPool takes no seed.
        observation, info = env.reset(seed=seed)
    state, has_ended, step = None, False, 0
    while True:
        if step % stride == 0 or has_ended:
            frame = np.ascontiguousarray(env.render() if is_one else env.render()[0])
            if frame.ndim != 3 or frame.shape[2] != 3 or frame.dtype != np.uint8:
                raise InputError(
                    f"render() must return uint8[height, width, 3], not {frame.dtype}{list(frame.shape)}"
                )
            yield frame
        if has_ended:
            return
        mask = ask_for_mask() if ask_for_mask is not None else mask_in(info) if policy.is_masked else None
        action, state = policy.step(observation, state, mask)
        observation, _, terminated, truncated, info = env.step(action)
        has_ended, step = np.ravel(terminated)[0] or np.ravel(truncated)[0], step + 1


def record(policy: Policy, env: Any, file: Path, seed: int = 0, *, is_for_report: bool = False) -> bool:
    """Returns false if the environment does not render."""
    if (encoder := _ENCODERS.get(file.suffix.lower())) is None:
        raise InputError(f"{file} must end in .webm, .mp4 or .gif, which says what to write")
    if not can_encode():
        raise InputError('a video needs the extra of that name: pip install "pullback[video]"')
    import imageio_ffmpeg

    deadline = time.monotonic() + (_SECONDS_FOR_REPORT if is_for_report else math.inf)
    partial = file.with_suffix(".partial" + file.suffix)
    with _rendering(env) as made, contextlib.ExitStack() as stack:
        if made is None:
            return False
        rate = made.metadata.get("render_fps") or _FASTEST
        stride = math.ceil(rate / _FASTEST)
        frames = _frames(policy, made, seed, stride)
        first = next(frames)
        file.parent.mkdir(parents=True, exist_ok=True)
        stack.callback(partial.unlink, missing_ok=True)
        size = first.shape[1::-1]
        with contextlib.closing(
            imageio_ffmpeg.write_frames(
                str(partial.absolute()),
                size,
                fps=rate / stride,
                macro_block_size=2,
                ffmpeg_log_level="error",
                **encoder,
            )
        ) as writer:
            writer.send(None)
            writer.send(first)
            for count, frame in enumerate(frames):
                if (
                    count * stride / rate > (_LONGEST_IN_REPORT if is_for_report else _LONGEST)
                    or time.monotonic() > deadline
                ):
                    break
                if frame.shape != first.shape:
                    raise InputError(f"render() gave frames of shape {first.shape}, and then {frame.shape}")
                writer.send(frame)
        partial.replace(file)
    return True


def _record_apart(folder: Path, env: Any, *_: Any) -> bool:
    if not os.environ.get("DISPLAY") and not os.environ.get("WAYLAND_DISPLAY") and sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")
    return record(Policy.load(folder), env, folder / "episode.webm", is_for_report=True)


def record_for_report(folder: Path, env: Any) -> str:
    """Returns any failure, which must not cost a run. A renderer that finds no display may even abort."""
    if env is None or not can_encode():
        return ""
    try:
        if isinstance(env, Named):
            apart(functools.partial(_record_apart, folder.absolute(), env), output=subprocess.DEVNULL)
        else:
            record(Policy.load(folder), env, folder / "episode.webm", is_for_report=True)
    except Exception as error:
        return f"the report has no video: {error}"
    return ""
