"""QuantEcon's solver in its sparse form, with a row for each pair of a state and an action."""

import numpy as np
from protocol import Measurement, serve, timed
from quantecon.markov import DiscreteDP
from scipy import sparse

MOVES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])


def solve_grid(side: int, slip: float, gamma: float, tolerance: float) -> Measurement:
    """An open grid where a step costs 1 until the last cell is reached."""
    states = side**2
    state, action = np.divmod(np.arange(4 * states), 4)
    cell, at_goal = np.stack(np.divmod(state, side), axis=1), state == states - 1
    transitions = sparse.csr_matrix((4 * states, states))
    for turn, chance in ((0, 1 - slip), (-1, slip / 2), (1, slip / 2)):
        following = np.clip(cell + MOVES[(action + turn) % 4], 0, side - 1) @ (side, 1)
        places = np.arange(4 * states), np.where(at_goal, state, following)
        transitions += sparse.csr_matrix((np.full(4 * states, chance), places), transitions.shape)
    problem = DiscreteDP(np.where(at_goal, 0.0, -1.0), transitions, gamma, state, action)

    _, compiling = timed(lambda: problem.value_iteration(epsilon=tolerance, max_iter=2))
    result, seconds = timed(lambda: problem.value_iteration(epsilon=tolerance, max_iter=10**5))
    check = {"mean_value": result.v.mean(), "sweeps": result.num_iter}
    return Measurement(states * result.num_iter, seconds, compiling, check)


if __name__ == "__main__":
    serve([solve_grid], ["quantecon", "numba", "scipy"])
