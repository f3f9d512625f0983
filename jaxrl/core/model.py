"""The exact model of an environment with finitely many states and actions."""

import contextlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrl.core.errors import InputError

MAX_OUTCOMES = 2**26  # states x actions x outcomes
ROUNDING = 2e-4  # how far typed probabilities, such as three times 0.3333, may sum from 1


class FiniteModel(NamedTuple):
    """The transition probabilities and rewards of a finite Markov decision process.

    Each state and action has a list of outcomes, padded with outcomes of probability 0.
    `from_outcomes` and `from_dense` validate their arguments; the constructor does not.

    Attributes:
        next_state: The state that each outcome leads to, `int[states, actions, outcomes]`.
        probability: The probability of each outcome, `[states, actions, outcomes]`.
        reward: The reward of each outcome, `[states, actions, outcomes]`.
        terminal: Whether each outcome ends the episode, `bool[states, actions, outcomes]`.
        mask: Which actions are legal, `bool[states, actions]`.
        start: The probability of starting in each state, `[states]`.
        observation: What an agent observes in each state, `[states, ...]` or a dictionary of such.
    """

    next_state: Any
    probability: Any
    reward: Any
    terminal: Any
    mask: Any
    start: Any
    observation: Any

    @property
    def states(self) -> int:
        """The number of states."""
        return int(self.mask.shape[-2])

    @property
    def actions(self) -> int:
        """The number of actions."""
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
        """Builds a model from a list of outcomes for each state and action.

        Args:
            next_state: The state that each outcome leads to, `[states, actions, outcomes]`.
            probability: The probability of each outcome, broadcast to that shape. Those of a legal
                action must sum to 1 within 0.0002, and are then normalized.
            reward: The reward of each outcome, broadcast to that shape, or `[states, actions]`.
            terminal: Whether each outcome ends the episode, shaped like `reward`.
            mask: Which actions are legal, `[states, actions]`. By default, those that have
                outcomes.
            start: The start state, or the `[states]` probabilities of starting in each.

        Returns:
            The validated model.

        Raises:
            InputError: If an array is invalid, the model is too large, or an episode can reach a
                state that has no legal action.
        """
        shape = numbers("next_state", next_state).shape
        if len(shape) != 3 or 0 in shape:
            raise InputError(f"next_state should be [states, actions, outcomes], not {shape}.")
        check_size(*shape)
        # Two axes mean `[states, actions]`, although NumPy would broadcast them as the last two.
        reward, terminal = (
            np.expand_dims(x, 2) if numbers("reward or terminal", x).ndim == 2 else x
            for x in (reward, terminal)
        )
        probability = _broadcast("probability", probability, shape, np.float64)
        legal = (
            probability.any(axis=2) if mask is None else _broadcast("mask", mask, shape[:2], bool)
        )
        probability = np.where(legal[..., None], probability, 0.0)
        possible = probability > 0
        model = cls(
            np.where(possible, _broadcast("next_state", next_state, shape, np.float64), 0),
            probability,
            np.where(possible, _broadcast("reward", reward, shape, np.float64), 0.0),
            _broadcast("terminal", terminal, shape, bool).copy(),
            legal.copy(),
            _start(start, shape[0]),
            np.arange(shape[0], dtype=np.int32),
        )
        check_model(model, ROUNDING)
        probability[legal] = _normalized(probability[legal])
        model = model._replace(next_state=model.next_state.astype(np.int32))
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
        """Builds a model from a dense array of transition probabilities.

        Args:
            probability: The probability of each next state, `[states, actions, states]`.
            reward: The rewards, `[states, actions]` or `[states, actions, states]`.
            terminal: Either `bool[states]`, the states that end an episode on entry and are worth
                0, or `bool[states, actions, states]`, the transitions that end an episode.
            mask: Which actions are legal, `[states, actions]`. By default, those that have
                outcomes.
            start: The start state, or the `[states]` probabilities of starting in each.

        Returns:
            The validated model, which stores only the transitions that can happen.

        Raises:
            InputError: In the same cases as `from_outcomes`.
        """
        shape = numbers("probability", probability).shape
        if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
            raise InputError(f"probability should be [states, actions, states], not {shape}.")
        flags = numbers("terminal", terminal)
        boolean = np.isin(flags, (0, 1)).all() if flags.ndim else flags.dtype == bool
        if flags.shape not in ((), shape[:1], shape) or not boolean:
            raise InputError(f"terminal should be true or false for each of the {shape[0]} states.")
        if numbers("reward", reward).ndim == 1:  # which of the three axes is meant is ambiguous
            raise InputError(f"reward should be {shape[:2]} or {shape}, not {np.shape(reward)}.")
        reward = np.expand_dims(reward, 2) if np.ndim(reward) == 2 else reward
        if flags.shape == shape[:1]:  # a terminal state is worth 0, whatever its own rows say
            final = flags.astype(bool)[:, None, None]
            reward = np.where(final, 0.0, _broadcast("reward", reward, shape, None))
            terminal = final | flags.astype(bool)
        dense = {"probability": probability, "reward": reward, "terminal": terminal}
        impossible = np.asarray(probability) == 0
        longest = max(1, (~impossible).sum(axis=2).max())
        next_state = np.argsort(impossible, axis=2, kind="stable")[..., :longest]
        sparse = (
            np.take_along_axis(_broadcast(name, values, shape, None), next_state, axis=2)
            for name, values in dense.items()
        )
        return cls.from_outcomes(next_state, *sparse, mask=mask, start=start)


def check_size(states: int, actions: int, outcomes: int) -> None:
    """Raises `InputError` if a model of this size is too large. Call it before building one."""
    if states * actions * outcomes > MAX_OUTCOMES:
        raise InputError(
            f"{states:,} states x {actions:,} actions x {outcomes:,} outcomes are more than the "
            f"{MAX_OUTCOMES:,} that a model may have."
        )


def check_model(model: FiniteModel, tolerance: float = 1e-6) -> None:
    """Checks the probabilities, next states and rewards of every legal action.

    Args:
        model: A model of NumPy arrays, or several models stacked on a leading axis.
        tolerance: How far from 1 the probabilities of an action may sum.

    Raises:
        InputError: For the first action that is invalid.
    """
    subject, next_state = "In the model, action {1} in state {0}", model.next_state
    _check_probabilities(model.probability, subject, tolerance, where=model.mask)
    unknown = (next_state < 0) | (next_state >= model.states)
    if next_state.dtype.kind == "f":
        unknown |= next_state != next_state.round()  # a fraction or NaN
    faults = {
        f"a next state that is not from 0 to {model.states - 1}": unknown & (model.probability > 0),
        "a reward that is not finite": ~np.isfinite(model.reward),
    }
    for fault, wrong in faults.items():
        for index in np.argwhere(wrong.any(axis=-1) & model.mask)[:1]:
            raise InputError(f"{subject.format(*index[-2:])} has {fault}.")


def _check_probabilities(rows: Any, subject: str, tolerance: float, where: Any = True) -> None:
    """Checks distributions along the last axis. `subject` is formatted with a wrong one's index."""
    totals = rows.sum(axis=-1)
    wrong = ~(np.abs(totals - 1) <= tolerance) | (rows < 0).any(axis=-1)
    for index in np.argwhere(wrong & where)[:1]:
        raise InputError(
            f"{subject.format(*index[-2:])} has probabilities that should be at least 0 with a "
            f"sum of 1. The lowest is {rows[*index].min():g} and the sum {totals[*index]:.7g}."
        )


def _normalized(rows: Any) -> Any:
    """Rescales rows to sum to 1. Those that already do are kept, so that this is idempotent."""
    totals = rows.sum(axis=-1, keepdims=True)
    return rows / np.where(np.abs(totals - 1) > 1e-15, totals, 1)


def numbers(name: str, values: ArrayLike) -> Any:
    """Converts `values` to a numeric array, or raises an `InputError` that calls them `name`."""
    with contextlib.suppress(ValueError):
        if (array := np.asarray(values)).dtype.kind in "biuf":
            return array
    raise InputError(f"{name} should be an array of numbers, with rows of one length.")


def _broadcast(name: str, values: ArrayLike, shape: tuple[int, ...], dtype: Any) -> Any:
    try:
        return np.broadcast_to(np.asarray(values, dtype), shape)
    except ValueError:
        raise InputError(f"{name} should be numbers that broadcast to {shape}.") from None


def _start(start: ArrayLike, states: int) -> Any:
    if np.ndim(start) == 0 and start in range(states):
        return (np.arange(states) == start).astype(float)
    if np.shape(start) != (states,):
        raise InputError(f"start should be a state below {states}, or the probability of each.")
    _check_probabilities(probabilities := np.asarray(start, np.float64), "start", ROUNDING)
    return _normalized(probabilities)


def policy_probabilities(policy: ArrayLike, mask: Any) -> Any:
    """Validates a tabular policy and converts it to action probabilities.

    Args:
        policy: Either `[states]` actions or `[states, actions]` probabilities.
        mask: Which actions are legal, `bool[states, actions]`.

    Returns:
        The normalized `[states, actions]` probabilities.

    Raises:
        InputError: If the shape or the probabilities are invalid, or an action is illegal.
    """
    (states, actions), table = mask.shape, numbers("A policy", policy)
    if table.shape == (states,) and table.dtype.kind in "iuf":
        if not np.isin(table, np.arange(actions)).all():
            raise InputError(f"A policy's actions should be whole numbers below {actions}.")
        table = table[:, None] == np.arange(actions)
    if table.shape != mask.shape:
        raise InputError(
            f"A policy should be {states} actions or {states} x {actions} probabilities. "
            f"This one has the shape {table.shape}. A policy for each step needs its horizon."
        )
    final = ~mask.any(axis=1, keepdims=True)  # the policy is never used in these states
    if len(illegal := np.argwhere((table != 0) & ~mask & ~final)):
        state, action = illegal[0]
        raise InputError(f"The policy takes action {action} in state {state}, where it is illegal.")
    table = np.where(final, np.arange(actions) == 0, table.astype(float))
    _check_probabilities(table, "In state {0}, the policy", ROUNDING)
    return _normalized(table)
