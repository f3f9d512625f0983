"""Plays a trained backgammon policy against pubeval and GNU Backgammon. It needs `gnubg-nn`."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gnubg_nn
import jax
import numpy as np

import jaxrl
from benchmarks import presets
from jaxrl.envs.games.backgammon import START, Position, played
from jaxrl.envs.games.backgammon_moves import BAR, Board
from jaxrl.runs.statistics import wilson_interval

# From `[games, 2, 25]` boards, the mover's side first, and `[games, 2]` dice, to the next boards.
Player = Callable[[Any, Any], Any]

gnubg_nn.set.score(1, 1)  # each side needs one point, so that it plays for the win and not a gammon


def theirs(board: Any) -> list[list[int]]:
    """A board as GNU Backgammon has it, with the mover's side last."""
    return board[::-1].tolist()


def reachable(board: Any, dice: Any) -> set[bytes]:
    """The boards that GNU Backgammon allows after a whole turn."""
    keys = gnubg_nn.moves(theirs(board), *dice.tolist())
    boards = [gnubg_nn.board_from_position_key(key)[::-1] for key in keys] or [board]
    return {np.array(x, np.int32).tobytes() for x in boards}


def pubeval(boards: Any, dice: Any) -> Any:
    moves = (
        gnubg_nn.pub_best_move(theirs(x), *y) for x, y in zip(boards, dice.tolist(), strict=True)
    )
    return np.array(list(map(_moved, boards, moves)))


def gnubg(boards: Any, dice: Any) -> Any:
    """Its network, looking one move ahead as ours does."""
    moves = (
        gnubg_nn.best_move(theirs(x), *y, n=0) for x, y in zip(boards, dice.tolist(), strict=True)
    )
    return np.array([_moved(x, np.array(y, int) - 1) for x, y in zip(boards, moves, strict=True)])


def _moved(board: Any, places: Any) -> Any:
    own, other = board = board.copy()
    for source, target in np.reshape(places, (-1, 2)):
        own[source] -= 1
        if target >= 0:
            own[target] += 1
            other[BAR] += other[23 - target]
            other[23 - target] = 0
    return board


def player_of(policy: jaxrl.Policy) -> Player:
    env = jaxrl.envs.Backgammon()

    def half(position: Position) -> Any:
        return played(
            position, policy(env.observe(position), env.mask(position), jax.random.key(0))
        )

    @jax.jit
    def turn(boards: Any, dice: Any) -> Any:
        def one(given: Any) -> Any:
            (own, other), (first, second) = given
            high, low = jax.numpy.maximum(first, second), jax.numpy.minimum(first, second)
            board, again = half(Position(Board(own, other), high, low, first == second))
            later, _ = half(Position(board, high, low, again))
            return jax.numpy.where(again, jax.numpy.stack(later), jax.numpy.stack(board))

        return jax.lax.map(one, (boards, dice), batch_size=16)

    def player(boards: Any, dice: Any) -> Any:
        rows = np.resize(np.arange(len(boards)), 4 ** np.ceil(np.log2(len(boards)) / 2).astype(int))
        return np.array(turn(boards[rows], dice[rows]))[: len(boards)]  # few shapes to compile

    return player


def match(ours: Player, opponent: Player, games: int, seed: int) -> int:
    """The games that `ours` wins, beginning every other one. Each move is checked to be legal."""
    generator, wins = np.random.default_rng(seed), 0
    for first, count in enumerate((games - games // 2, games // 2)):
        boards, mover = np.tile(START, (count, 2, 1)), first
        dice = np.int32(generator.permuted(np.tile(range(1, 7), (count, 1)), axis=1)[:, :2])
        while len(boards):
            after = (ours, opponent)[mover](boards, dice)
            for board, roll, result in zip(boards, dice, after, strict=True):
                if result.tobytes() not in reachable(board, roll):
                    raise RuntimeError(f"player {mover} moved from {board} by {roll} to {result}")
            won = ~after[:, 0].any(axis=1)
            wins += int(won.sum()) * (mover == 0)
            boards, mover = after[~won, ::-1], 1 - mover
            dice = generator.integers(1, 7, (len(boards), 2), np.int32)
    return wins


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.backgammon", description=__doc__)
    parser.add_argument("directory", type=Path, help="a finished run; its first seed plays")
    parser.add_argument("--games", type=int, default=4000, help="against each opponent")
    parser.add_argument(
        "--record", metavar="NAME", help="write it to docs/results.md as this preset"
    )
    options = parser.parse_args()
    try:
        run = jaxrl.load(options.directory)
        member, summary = run.member(), run.summary
    except jaxrl.InputError as error:
        parser.error(str(error))
    if not isinstance(member.env, jaxrl.envs.Backgammon):
        parser.error(f"{options.directory} is not a run of backgammon")
    ours = player_of(member.policy)
    games = run.curves[member.point]["cumulative_games"][:, -1]
    result: dict[str, Any] = {
        "trained": int(games[member.seed]),
        "games_per_second": float(games.sum() / summary["seconds"]["train"] / summary["devices"]),
        "games": options.games,
    }
    for opponent in (pubeval, gnubg):
        wins = match(ours, opponent, options.games, presets.SEED)
        result[opponent.__name__] = [wins / options.games, *wilson_interval(wins, options.games)]
    print(json.dumps(result))
    if options.record:
        results = presets.recorded()
        results["matches"][options.record] = result
        presets.record(results)


if __name__ == "__main__":
    main()
