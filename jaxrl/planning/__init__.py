"""Exact solvers for finite models, and the grading of learners against them. All in float64."""

from jaxrl.planning.evaluation import Answers, Grader, Problems
from jaxrl.planning.models import has_model, model_of, models_of
from jaxrl.planning.solution import Solution
from jaxrl.planning.solving import Solver, evaluate_policy, solve

__all__ = [
    "Answers",
    "Grader",
    "Problems",
    "Solution",
    "Solver",
    "evaluate_policy",
    "has_model",
    "model_of",
    "models_of",
    "solve",
]
