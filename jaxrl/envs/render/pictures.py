"""Rendering a state of any environment, separately from its dynamics."""

import functools
from typing import Any

import numpy as np
from PIL import ImageColor

from jaxrl.core import Box, Discrete, Env, InputError
from jaxrl.core.images import channel_axis
from jaxrl.core.spaces import leaves, named_leaves
from jaxrl.envs.control import acrobot, cartpole, mountain_car, pendulum
from jaxrl.envs.finite import bandit, maps
from jaxrl.envs.finite.base import FiniteEnv
from jaxrl.envs.finite.gridworld import GridWorld
from jaxrl.envs.games import backgammon, tic_tac_toe
from jaxrl.envs.render.canvas import BLUE, GRAY, GREEN, INK, ORANGE, PAPER, RED, Canvas, Picture
from jaxrl.envs.wrappers.base import Wrapper

FRAMES_PER_SECOND = 20
MAX_LABELS = 24


def picture(env: Env, state: Any) -> Picture:
    """Renders a state.

    It uses the environment's own `picture` if there is one, then the renderer that is registered
    here for its class, and otherwise draws the observation.

    Args:
        env: The environment.
        state: The state of one instance, as NumPy values.

    Returns:
        The image, `uint8[height, width, 3]`.

    Raises:
        InputError: If the environment's own picture has another shape or dtype.
    """
    if (own := env.picture(state)) is None:
        return _draw(env, state)
    if (own := np.asarray(own)).dtype != np.uint8 or own.ndim != 3 or own.shape[2] != 3:
        raise InputError(
            f"{type(env).__name__}.picture returns {own.dtype}{list(own.shape)}. "
            "It should be uint8[height, width, 3]."
        )
    return own


@functools.singledispatch
def _draw(env: Env, state: Any) -> Picture:
    space, observation = env.observation_space, env.observe(state)
    if isinstance(space, Discrete):
        names = env.state_names if isinstance(env, FiniteEnv) else range(space.n)
        return _row_of_states(names, int(observation))
    boxes = [Box(0, x.n - 1) if isinstance(x, Discrete) else x for x in leaves(space)]
    arrays = list(map(np.asarray, named_leaves(observation).values()))
    heights = []
    for box, array in zip(boxes, arrays, strict=True):
        (low, high), values = box.ends(), np.where(box.bounded, array, np.tanh(array.astype(float)))
        if array.ndim in (2, 3):  # An image is shown without the other entries of a dictionary.
            intensities = np.atleast_3d(np.clip((values - low) / (high - low), 0, 1))
            return _image(np.moveaxis(intensities, 0 if channel_axis(box) == 0 else 2, 2))
        heights.append(values / np.maximum(np.abs(low), np.abs(high)))
    return _bars(np.concatenate(heights, axis=None), np.concatenate(arrays, axis=None))


@_draw.register
def _(env: Wrapper, state: Any) -> Picture:
    return picture(env.inner, env.inner_state(state))


@_draw.register
def _(env: cartpole.CartPole, state: Any) -> Picture:
    x, angle, length = state.position, state.angle, 2 * env.pole_half_length
    canvas = Canvas((-2.8, -0.6), (2.8, length + 0.6))
    canvas.line([(-cartpole.POSITION_LIMIT, -0.15), (cartpole.POSITION_LIMIT, -0.15)], 0.03)
    canvas.box((x - 0.3, -0.15), (x + 0.3, 0.15), BLUE)
    tip = x + length * np.sin(angle), 0.1 + length * np.cos(angle)
    canvas.line([(x, 0.1), tip], 0.09, ORANGE)
    canvas.disc((x, 0.1), 0.06, INK)
    return canvas.finish()


@_draw.register
def _(env: mountain_car.MountainCar, state: Any) -> Picture:
    def ground(x: Any, above: float = 0.0) -> tuple[Any, Any]:
        return x, 0.4 * np.sin(3 * x) + above

    canvas, flag = Canvas((-1.25, -0.55), (0.65, 0.7)), mountain_car.GOAL
    hill = map(ground, np.linspace(mountain_car.LEFT_END, mountain_car.RIGHT_END))
    canvas.polygon([*hill, (mountain_car.RIGHT_END, -0.5), (mountain_car.LEFT_END, -0.5)], GRAY)
    canvas.line([ground(flag), ground(flag, 0.2)], 0.01)
    tip = flag + 0.1, ground(flag, 0.16)[1]
    canvas.polygon([ground(flag, 0.2), ground(flag, 0.12), tip], GREEN)
    canvas.disc(ground(state.position, 0.05), 0.045, ORANGE)
    return canvas.finish()


@_draw.register
def _(env: acrobot.Acrobot, state: Any) -> Picture:
    canvas = Canvas((-2.2, -2.2), (2.2, 2.2))
    canvas.line([(-2.2, 1), (2.2, 1)], 0.03, GREEN)
    angles = np.cumsum(state[:2])
    joints = [(0, 0), *zip(np.cumsum(np.sin(angles)), -np.cumsum(np.cos(angles)), strict=True)]
    canvas.line(joints, 0.14, BLUE)
    for joint, color in zip(joints, (INK, INK, ORANGE), strict=True):
        canvas.disc(joint, 0.11, color)
    return canvas.finish()


@_draw.register
def _(env: pendulum.Pendulum, state: Any) -> Picture:
    canvas, tip = Canvas((-1.2, -1.2), (1.2, 1.2)), (-np.sin(state.angle), np.cos(state.angle))
    canvas.line([(0, 0), tip], 0.1, BLUE)
    canvas.disc((0, 0), 0.07, INK)
    canvas.disc(tip, 0.09, ORANGE)
    return canvas.finish()


@_draw.register
def _(env: GridWorld, state: Any) -> Picture:
    rows, columns = env.map.cells.shape
    kinds = {maps.WALL: INK, maps.GOAL: GREEN, maps.HOLE: BLUE, maps.CLIFF: RED}
    checkered = np.indices((rows, columns)).sum(axis=0)[..., None] % 2
    colors = np.where(checkered, 205, 222).repeat(3, axis=2).astype(np.uint8)
    for kind, color in kinds.items():
        colors[env.map.cells == kind] = ImageColor.getrgb(color)
    canvas, (y, x) = Canvas((-0.2, -0.2), (columns + 0.2, rows + 0.2)), divmod(int(state), columns)
    canvas.pixels(colors)
    canvas.disc((x + 0.5, rows - y - 0.5), max(0.33, max(rows, columns) / 100), ORANGE)
    return canvas.finish()


@_draw.register
def _(env: bandit.BanditBase, state: Any) -> Picture:
    means = np.asarray(env.means if state is None else state.value)
    return _bars(means / max(1, np.abs(means).max()), means)


@_draw.register
def _(env: tic_tac_toe.TicTacToe, state: Any) -> Picture:
    canvas = Canvas((-0.7, -2.7), (2.7, 0.7))
    for offset in (0.5, 1.5):
        canvas.line([(offset, 0.5), (offset, -2.5)], 0.04)
        canvas.line([(-0.5, -offset), (2.5, -offset)], 0.04)
    for cell, mark in enumerate(tic_tac_toe.positions().boards[state]):
        x, y = cell % 3, -(cell // 3)
        for slope in (-0.28, 0.28) if mark == "X" else ():
            canvas.line([(x - 0.28, y - slope), (x + 0.28, y + slope)], 0.1, ORANGE)
        for radius, color in ((0.33, BLUE), (0.23, PAPER)) if mark == "O" else ():
            canvas.disc((x, y), radius, color)
    return canvas.finish()


@_draw.register
def _(env: backgammon.Backgammon, state: Any) -> Picture:
    """The side that is to move is orange, and bears off at the bottom right."""
    canvas = Canvas((-7, -5.7), (9, 5.7))
    canvas.box((-0.5, -5.5), (0.5, 5.5), INK)
    columns = [6, 5, 4, 3, 2, 1, -1, -2, -3, -4, -5, -6]
    for place, x in enumerate(columns + columns[::-1]):
        edge, color = -5.5 if place < 12 else 5.5, GRAY if place % 2 else "#a9b4be"
        canvas.polygon([(x - 0.5, edge), (x + 0.5, edge), (x, edge / 5)], color)
    for side, color, sign in zip(state.board, (ORANGE, BLUE), (1, -1), strict=True):
        for place, (x, count) in enumerate(zip([*columns, *columns[::-1], 0], side, strict=True)):
            edge = sign * (-1 if place < 12 else 1)
            for height in range(min(count, 5)):
                canvas.disc((x, edge * (5.05 - 0.9 * height)), 0.44, color, INK)
            if count > 5:
                canvas.text((x, edge * 5.05), str(count), 0.6, PAPER)
        canvas.text((7.8, -4.8 * sign), f"{15 - side.sum()} off", 0.6, color)
    canvas.text((7.8, 0), f"{state.high} - {state.low}", 0.8)
    return canvas.finish()


def _image(intensities: Any) -> Picture:
    """Draws three channels as red, green and blue, and any other number in a color each."""
    rows, columns, channels = intensities.shape
    if channels == 3:
        colors = 255 * intensities
    else:
        palette = [ImageColor.getrgb(x) for x in (PAPER, ORANGE, RED, BLUE, GREEN)]
        tints = np.resize(palette, (channels, 3))
        colors = np.maximum((intensities[..., None] * tints).max(axis=2), 32)
    canvas = Canvas((0, 0), (columns, rows))
    canvas.pixels(colors.astype(np.uint8))
    return canvas.finish()


def _bars(heights: Any, values: Any) -> Picture:
    """Draws a bar chart of heights from -1 to 1, labeled with the values."""
    canvas, width = Canvas((-0.1, -1.35), (3.7, 1.2)), 3.6 / len(heights)
    for index, (height, value) in enumerate(zip(heights, values, strict=True)):
        canvas.box(((index + 0.1) * width, 0), ((index + 0.9) * width, height), BLUE)
        if len(heights) <= MAX_LABELS:
            label = f"{index}\n{value:.2g}"
            canvas.text(((index + 0.5) * width, -1.15), label, min(0.11, width / 3))
    canvas.line([(0, 0), (3.6, 0)], 0.01)
    return canvas.finish()


def _row_of_states(names: Any, state: int) -> Picture:
    canvas, width = Canvas((-0.1, -1), (3.1, 1)), 3 / len(names)
    canvas.line([(0, 0), (3, 0)], 0.01, GRAY)
    for index in range(len(names)) if len(names) <= MAX_LABELS else ():
        canvas.disc(((index + 0.5) * width, 0), min(0.12, width / 3), GRAY)
    canvas.disc(((state + 0.5) * width, 0), np.clip(width / 3, 0.04, 0.12), ORANGE)
    canvas.text((1.5, 0.5), f"state {names[state]}", 0.16)
    return canvas.finish()
