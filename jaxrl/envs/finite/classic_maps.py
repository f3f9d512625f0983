"""The gridworlds of the textbooks."""

from pathlib import Path
from typing import Any

from jaxrl.core import field
from jaxrl.envs.finite.gridworld import GridWorld
from jaxrl.envs.finite.maps import Map

_LAKES = {
    "4x4": "SFFF/FHFH/FFFH/HFFG",
    "8x8": "SFFFFFFF/FFFFFFFF/FFFHFFFF/FFFFFHFF/FFFHFFFF/FHHFFFHF/FHFFHFHF/FFFHFFFG",
}
_CLIFF = "............/............/............/SCCCCCCCCCCG"
_ROOMS = (
    "#############/"
    "#.....#.....#/"
    "#.....#.....#/"
    "#...........#/"
    "#S....#.....#/"
    "#.....#.....#/"
    "##.####.....#/"
    "#.....###.###/"
    "#.....#..G..#/"
    "#.....#.....#/"
    "#...........#/"
    "#.....#.....#/"
    "#############"
)


def _read_lake(value: Any, folder: Path = Path()) -> Map:
    if isinstance(value, str) and value in _LAKES:
        return Map(Map.read(_LAKES[value]).rows, value)
    return Map.read(value, folder)


class FrozenLake(GridWorld):
    """Cross a slippery lake without falling into a hole, as in Gymnasium's FrozenLake-v1."""

    time_limit: int | None = field(None, help="Steps in an episode. By default 100, or 200 on 8x8.")
    map: Map = field("4x4", read=_read_lake, help="4x4, 8x8, or any map of a gridworld.")
    slip: float = 2 / 3

    @property
    def step_limit(self) -> int:
        """The time limit, which for the two standard sizes defaults to Gymnasium's."""
        if self.time_limit is not None:
            return self.time_limit
        return {(4, 4): 100, (8, 8): 200}.get(self.map.cells.shape, super().step_limit)


class FrozenLake8x8(FrozenLake):
    """The larger lake, as in Gymnasium's FrozenLake8x8-v1."""

    map: Map = field("8x8")


class CliffWalking(GridWorld):
    """Walk to a goal whose shortest path runs along a cliff (Sutton and Barto, example 6.6)."""

    map: Map = field(_CLIFF)
    step_reward: float = -1.0
    goal_reward: float = 0.0


class FourRooms(GridWorld):
    """Four rooms joined by four doors, with the goal in the room opposite the start."""

    map: Map = field(_ROOMS)
    slip: float = 1 / 3


class SixCells(GridWorld):
    """Two rows of three cells, with the start and the goal in opposite corners."""

    map: Map = field("..G/S..")
    goal_reward: float = 100.0
