"""A reinforcement-learning engine in JAX. Names load on first use, so importing this is instant."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxrl import agents, envs, noise, rules
    from jaxrl.core import (
        GPU_OPTIONS,
        Afterstate,
        Agent,
        Box,
        Budget,
        Clock,
        Discrete,
        Env,
        FieldError,
        Fields,
        FiniteModel,
        InputError,
        Outcome,
        Policy,
        Transition,
        field,
    )
    from jaxrl.engine import (
        Member,
        collect,
        evaluate,
        init_member,
        member_key,
        train_member,
        use_all_cores,
    )
    from jaxrl.interop.export import export_policy
    from jaxrl.planning import Solution, evaluate_policy, model_of, solve
    from jaxrl.report.page import write_report
    from jaxrl.report.progress import ProgressDisplay
    from jaxrl.report.video import write_video
    from jaxrl.runs.registry import make_env
    from jaxrl.runs.run import Run
    from jaxrl.runs.training import fit, load, resume, train
    from jaxrl.testing import check_agent, check_env

__all__ = [
    "GPU_OPTIONS",
    "Afterstate",
    "Agent",
    "Box",
    "Budget",
    "Clock",
    "Discrete",
    "Env",
    "FieldError",
    "Fields",
    "FiniteModel",
    "InputError",
    "Member",
    "Outcome",
    "Policy",
    "ProgressDisplay",
    "Run",
    "Solution",
    "Transition",
    "agents",
    "check_agent",
    "check_env",
    "collect",
    "envs",
    "evaluate",
    "evaluate_policy",
    "export_policy",
    "field",
    "fit",
    "init_member",
    "load",
    "make_env",
    "member_key",
    "model_of",
    "noise",
    "resume",
    "rules",
    "solve",
    "train",
    "train_member",
    "use_all_cores",
    "write_report",
    "write_video",
]

_PACKAGES = ("agents", "envs", "noise", "rules")
_MODULES = (
    "core",
    "planning",
    "engine",
    "testing",
    "interop.export",
    "runs.registry",
    "runs.run",
    "runs.training",
    "report.progress",
    "report.video",
    "report.page",
)  # lowest first


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"jaxrl.{name}")
    if name in __all__:
        modules = (importlib.import_module(f"jaxrl.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module 'jaxrl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
