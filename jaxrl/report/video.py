"""Records an episode as a GIF."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxrl.core import Discrete, Env, Policy
from jaxrl.envs.render.canvas import INK, PAPER
from jaxrl.envs.render.pictures import FRAMES_PER_SECOND, picture
from jaxrl.interop.stepper import Stepper
from jaxrl.runs.store import files

MAX_STEPS, ENDLESS_STEPS = 1000, 100
CAPTION_HEIGHT = 28
SHORTEST_SECONDS, LONGEST_FRAME_SECONDS = 5, 0.4  # A short episode is slowed down.


def write_video(env: Env, policy: Policy, path: str | os.PathLike[str], seed: int = 0) -> Path:
    """Plays one episode with a policy and writes it as an animated GIF.

    The video shows at most the first 1,000 steps, or 100 if the environment has no time limit.

    Args:
        env: The environment to play in.
        policy: The policy of one member, such as the result of `run.policy()`.
        path: The file to write, which must end in .gif. An existing file is replaced.
        seed: The seed of the environment's random numbers.

    Returns:
        The path of the GIF.

    Raises:
        InputError: If the path does not end in .gif or is not writable.
        RunError: If writing the file fails.
    """
    files.check_output(path := Path(path), (".gif",))
    first, *rest = _frames(env, policy, seed)
    seconds = np.clip(SHORTEST_SECONDS / len(rest), 1 / FRAMES_PER_SECOND, LONGEST_FRAME_SECONDS)
    durations = [int(1000 * seconds)] * len(rest) + [1000]
    first.save(
        gif := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=durations, loop=0
    )
    files.write(path, gif.getvalue())
    return path


def _frames(env: Env, policy: Policy, seed: int) -> Iterator[Image.Image]:
    stepper, act = Stepper(env, 1), jax.jit(lambda *arguments: policy(*arguments))
    result, total = stepper.reset(seed, redraw=True), 0.0
    yield _captioned(stepper, "start")
    for time in range(ENDLESS_STEPS if env.step_limit is None else MAX_STEPS):
        mask = result.info["action_mask"][0] > 0 if "action_mask" in result.info else None
        action = np.asarray(
            act(jax.tree.map(lambda x: x[0], result.observation), mask, jax.random.key(time))
        )
        result = stepper.step(action[None])
        total += result.reward[0]
        yield _captioned(
            stepper, f"step {time + 1}   action {_name(env, action)}   return {total:.5g}"
        )
        if result.terminated[0] or result.truncated[0]:
            return


def _name(env: Env, action: Any) -> str:
    if isinstance(env.action_space, Discrete):
        return str(getattr(env, "action_names", range(env.action_space.n))[int(action)])
    return " ".join(f"{x:+.2f}" for x in action.ravel()[:4])


def _captioned(stepper: Stepper, caption: str) -> Image.Image:
    scene = Image.fromarray(picture(*stepper.scenes()[0]))
    frame = Image.new("RGB", (max(scene.width, 360), scene.height + CAPTION_HEIGHT), PAPER)
    frame.paste(scene, ((frame.width - scene.width) // 2, CAPTION_HEIGHT))
    ImageDraw.Draw(frame).text((8, 5), caption, INK, ImageFont.load_default(15))
    return frame.quantize(64, Image.Quantize.FASTOCTREE)
