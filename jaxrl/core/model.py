"""The exact model of an environment with finitely many states and actions."""

import contextlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrl.core.errors import InputError

MAX_OUTCOMES = 2**26  # states x actions x outcomes
# Probabilities that miss a sum of 1 by less are taken as rounded, like three times 0.3333.
ROUNDING = 2e-4


class FiniteModel(NamedTuple):
    """For each state and action, a list of outcomes that is padded with ones of probability 0.

    `from_outcomes` and `from_dense` check what they are given; the constructor does not.
    """

    next_state: Any  # int [states, actions, outcomes]
    probability: Any  # [states, actions, outcomes]
    reward: Any  # [states, actions, outcomes]
    terminal: Any  # bool [states, actions, outcomes]: the episode ends with this outcome
    mask: Any  # bool [states, actions]: which are legal
    start: Any  # [states]: the chance of starting in each
    observation: Any  # [states, ...]: what an agent sees in each

    @property
    def states(self) -> int:
        return int(self.mask.shape[-2])

    @property
    def actions(self) -> int:
        return int(self.mask.shape[-1])

    @classmethod
    def from_outcomes(
        cls,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        terminal: ArrayLike = False,
        *,
        mask: ArrayLike | None = None,
        start: ArrayLike = 0,
    ) -> "FiniteModel":
        """A model from arrays that broadcast to `[states, actions, outcomes]`.

        Args:
          mask: `[states, actions]`. By default the actions that have outcomes are legal.
          start: a state, or the chance of each.
        """
        shape = numbers("next_state", next_state).shape
        if len(shape) != 3 or 0 in shape:
            raise InputError(f"next_state should be [states, actions, outcomes], not {shape}.")
        check_size(*shape)
        # `[states, actions]` means that, although NumPy would take it for the last two axes.
        reward, terminal = (
            np.expand_dims(x, 2) if numbers("reward or terminal", x).ndim == 2 else x
            for x in (reward, terminal)
        )
        probability = _fitted("probability", probability, shape, np.float64)
        legal = probability.any(axis=2) if mask is None else _fitted("mask", mask, shape[:2], bool)
        probability = np.where(legal[..., None], probability, 0.0)
        probability[legal] = normalised(probability[legal], "outcomes", np.argwhere(legal))
        possible = probability > 0
        following = np.where(possible, _fitted("next_state", next_state, shape, np.float64), 0)
        if not np.isin(following, np.arange(shape[0])).all():
            raise InputError(f"next_state should hold whole numbers from 0 to {shape[0] - 1}.")
        model = cls(
            following.astype(np.int32),
            probability,
            np.where(possible, _fitted("reward", reward, shape, np.float64), 0.0),
            _fitted("terminal", terminal, shape, bool).copy(),
            legal.copy(),
            _start(start, shape[0]),
            np.arange(shape[0], dtype=np.int32),
        )
        if not np.isfinite(model.reward).all():
            raise InputError("reward should be finite.")
        entered = np.union1d(model.next_state[possible & ~model.terminal], model.start.nonzero()[0])
        if len(stuck := entered[~legal[entered].any(axis=1)]):
            raise InputError(
                f"State {stuck[0]} has no legal action, but an episode can be in it. "
                "Give it one, or make the outcomes that lead to it terminal."
            )
        return model

    @classmethod
    def from_dense(
        cls,
        probability: ArrayLike,
        reward: ArrayLike,
        terminal: ArrayLike = False,
        *,
        mask: ArrayLike | None = None,
        start: ArrayLike = 0,
    ) -> "FiniteModel":
        """A model from `probability[state, action, next_state]`.

        Args:
          reward: `[states, actions]`, or of the shape of `probability`.
          terminal: `[states]`, those whose entry ends an episode and which are worth 0, or of the
            shape of `probability`.
        """
        shape = numbers("probability", probability).shape
        if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
            raise InputError(f"probability should be [states, actions, states], not {shape}.")
        flags = numbers("terminal", terminal)
        if (
            flags.shape not in ((), shape[:1], shape)
            or not np.isin(flags, (0, 1)).all()
            or (flags.ndim == 0 and flags.dtype != bool)
        ):
            raise InputError(f"terminal should be true or false for each of the {shape[0]} states.")
        if (
            numbers("reward", reward).ndim == 1
        ):  # it could belong to the state, the action or the next state
            raise InputError(f"reward should be {shape[:2]} or {shape}, not {np.shape(reward)}.")
        reward = np.expand_dims(reward, 2) if np.ndim(reward) == 2 else reward
        if flags.shape == shape[:1]:  # whatever their own rows say
            over = flags.astype(bool)[:, None, None]
            reward = np.where(over, 0.0, _fitted("reward", reward, shape, None))
            terminal = over | flags.astype(bool)
        dense = {"probability": probability, "reward": reward, "terminal": terminal}
        impossible = np.asarray(probability) == 0
        longest = max(1, (~impossible).sum(axis=2).max())
        following = np.argsort(impossible, axis=2, kind="stable")[..., :longest]
        sparse = (
            np.take_along_axis(_fitted(name, values, shape, None), following, axis=2)
            for name, values in dense.items()
        )
        return cls.from_outcomes(following, *sparse, mask=mask, start=start)


def check_size(states: int, actions: int, outcomes: int) -> None:
    """Refuses a model that is too large, before it is built."""
    if states * actions * outcomes > MAX_OUTCOMES:
        raise InputError(
            f"{states:,} states x {actions:,} actions x {outcomes:,} outcomes are more than the "
            f"{MAX_OUTCOMES:,} that a model may have."
        )


def normalised(rows: Any, name: str, labels: Any) -> Any:
    """Rows of probabilities without their rounding. A wrong one is refused by its label."""
    totals = rows.sum(axis=1)
    wrong = ~(np.abs(totals - 1) <= ROUNDING) | (rows < 0).any(axis=1)
    if wrong.any():
        row = wrong.argmax()
        raise InputError(
            f"The probabilities of the {name} of {np.array(labels[row]).tolist()} should be at "
            f"least 0 and sum to 1. The lowest is {rows[row].min():g} and the sum {totals[row]:g}."
        )
    # Rows that are right to the last bits stay as they are, so that checking twice changes nothing.
    return rows / np.where(np.abs(totals - 1) > 1e-15, totals, 1)[:, None]


def numbers(name: str, values: ArrayLike) -> Any:
    with contextlib.suppress(ValueError):
        if (array := np.asarray(values)).dtype.kind in "biuf":
            return array
    raise InputError(f"{name} should be an array of numbers, with rows of one length.")


def _fitted(name: str, values: ArrayLike, shape: tuple[int, ...], dtype: Any) -> Any:
    try:
        return np.broadcast_to(np.asarray(values, dtype), shape)
    except ValueError:
        raise InputError(f"{name} should be numbers that broadcast to {shape}.") from None


def _start(start: ArrayLike, states: int) -> Any:
    if np.ndim(start) == 0 and start in range(states):
        return (np.arange(states) == start).astype(float)
    if np.shape(start) != (states,):
        raise InputError(f"start should be a state below {states}, or the chance of each state.")
    return normalised(np.asarray(start, np.float64)[None], "states", ["start"])[0]


def policy_table(policy: ArrayLike, mask: Any) -> Any:
    """Checks `[states]` actions or `[states, actions]` chances, and returns the latter."""
    (states, actions), table = mask.shape, numbers("A policy", policy)
    if table.shape == (states,) and table.dtype.kind in "iuf":
        if not np.isin(table, np.arange(actions)).all():
            raise InputError(f"A policy's actions should be whole numbers below {actions}.")
        table = table[:, None] == np.arange(actions)
    if table.shape != mask.shape:
        raise InputError(
            f"A policy should be {states} actions or {states} x {actions} probabilities. "
            f"This one has the shape {table.shape}. One for each step needs its horizon."
        )
    over = ~mask.any(axis=1, keepdims=True)  # whatever is said of such a state is never used
    if len(illegal := np.argwhere((table != 0) & ~mask & ~over)):
        raise InputError(
            "The policy takes action {1} in state {0}, where it is illegal.".format(*illegal[0])
        )
    table = np.where(over, np.arange(actions) == 0, table.astype(float))
    return normalised(table, "actions", np.arange(states))
