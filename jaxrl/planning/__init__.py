"""Exact solvers for finite models, and the exact evaluation of learned policies, in float64."""

from jaxrl.planning.evaluation import ExactEvaluator, PolicyOutputs, SolvedModels
from jaxrl.planning.models import has_model, model_of, models_of
from jaxrl.planning.solution import Solution
from jaxrl.planning.solving import Solver, evaluate_policy, solve
