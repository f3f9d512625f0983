import jax
import numpy as np
import pytest
from PIL import Image, ImageColor

import jaxrl
from jaxrl import envs
from jaxrl.agents.random import RandomPolicy
from jaxrl.envs.control.cartpole import CartPoleState
from jaxrl.envs.render import canvas
from jaxrl.envs.render.pictures import picture
from jaxrl.envs.wrappers.frame_stack import Stacked
from tests.planning.oracles import random_model
from tests.probes import Counter


def centre(image, colour):
    rows, columns = np.nonzero((image == ImageColor.getrgb(colour)).all(axis=2))
    return columns.mean() / image.shape[1], rows.mean() / image.shape[0]


def test_things_are_drawn_where_they_are():
    image = picture(envs.CartPole(), CartPoleState(1.4, 0, -0.2, 0))
    (cart_x, cart_y), (pole_x, pole_y) = centre(image, canvas.BLUE), centre(image, canvas.ORANGE)
    assert cart_x == pytest.approx(0.75, abs=0.01) and pole_x < cart_x and pole_y < cart_y
    x, y = centre(picture(envs.SixCells(), 3), canvas.ORANGE)  # the bottom left cell
    assert x < 1 / 3 and y > 1 / 2


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x != "catch")) for x in envs.REGISTRY]
)
def test_every_environment_has_a_video(name, tmp_path):
    fields = {"file": random_model(0)} if name == "table" else {}
    env = envs.REGISTRY[name](**fields | ({} if "bandit" in name else {"time_limit": 12}))
    path = jaxrl.write_video(env, RandomPolicy(env.action_space), tmp_path / "episode.gif")
    with Image.open(path) as gif:
        assert 2 <= gif.n_frames <= (101 if "bandit" in name else 13)
        assert name != "catch" or gif.n_frames == 10
        assert np.ptp(np.array(gif.convert("L"))[40:]) > 50


def test_your_own_picture_is_used_and_checked():
    class Painted(Counter):
        def picture(self, state):
            return np.full((4, 4, 3), state, np.uint8 if state else float)

    assert (picture(envs.FrameStack.around(Painted()), jax.device_get(Stacked(7, None))) == 7).all()
    with pytest.raises(jaxrl.InputError, match=r"Painted.picture returns float64\[4, 4, 3\]"):
        picture(Painted(), 0)
