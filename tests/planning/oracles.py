"""Random models, and their values by dense linear algebra and by a linear program."""

import numpy as np
from scipy import optimize

from jaxrl import FiniteModel

STATES, ACTIONS, OUTCOMES = 7, 3, 3


def random_model(seed, ending=0.2):
    """Rewards of both signs, masks, and outcomes that repeat or cannot happen."""
    generator, shape = np.random.default_rng(seed), (STATES, ACTIONS, OUTCOMES)
    weights = generator.integers(0, 3, shape) + np.eye(OUTCOMES)[0]
    mask = generator.random(shape[:2]) < 0.7
    mask[np.arange(STATES), generator.integers(ACTIONS, size=STATES)] = True
    terminal = generator.random(shape) < ending
    return FiniteModel.from_outcomes(
        generator.integers(STATES, size=shape),
        weights / weights.sum(axis=2, keepdims=True),
        generator.normal(size=shape),
        terminal,
        mask=mask,
        start=generator.dirichlet(np.ones(STATES)),
    )


def dense(model):
    """The chances of going on, `[states, actions, states]`, and the expected rewards."""
    going = np.zeros((model.states, model.actions, model.states))
    for state, action, slot in np.ndindex(model.next_state.shape):
        index = state, action, slot
        going[state, action, model.next_state[index]] += (
            model.probability[index] * ~model.terminal[index]
        )
    return going, np.sum(model.probability * model.reward, axis=2)


def linear_program(model, gamma):
    """The least V with V(s) >= Q(s, a) for every legal action."""
    going, reward = dense(model)
    rows = gamma * going - np.eye(model.states)[:, None]
    result = optimize.linprog(
        np.ones(model.states), rows[model.mask], -reward[model.mask], bounds=(None, None)
    )
    assert result.success
    return result.x


def policy_values(model, policy, gamma, horizon=None):
    """For `[states]` actions or `[states, actions]` chances."""
    going, reward = dense(model)
    chances = np.eye(model.actions)[policy] if np.ndim(policy) == 1 else policy
    matrix, paid = np.einsum("sa,sat->st", chances, going), np.sum(chances * reward, axis=1)
    if horizon is None:
        return np.linalg.solve(np.eye(model.states) - gamma * matrix, paid)
    value = np.zeros(model.states)
    for _ in range(horizon):
        value = paid + gamma * matrix @ value
    return value
