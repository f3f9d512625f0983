"""Validates a request and expands it into points that are ready to train, without compiling."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from jaxrl import engine, planning
from jaxrl.agents import Random
from jaxrl.config import registry
from jaxrl.config.data import read_data
from jaxrl.config.inner_agents import with_stored_defaults
from jaxrl.config.request import NAME, Drawn, Expansion, Request
from jaxrl.config.settings import MAX_MEMBERS, FitSettings, RunSettings, Settings
from jaxrl.core import Agent, Env, FieldError, Transition
from jaxrl.core.errors import aliases, suggest
from jaxrl.core.fields import check_used, declarations

SECTIONS = ("env", "agent", "evaluation", "sweep", "points")


class Point(NamedTuple):
    """A point is one setting of all hyperparameters.

    Attributes:
        values: The swept values that apply to this point, by dotted key.
        env: The point's environment.
        agent: The point's agent.
        plan: The number of steps, instances and curve points of each member.
    """

    values: dict[str, Any]
    env: Env
    agent: Agent
    plan: engine.Plan


class Experiment:
    """An experiment is a validated request. Constructing one checks every point.

    A key applies to the points whose environment or agent has that field, and at least one point
    must have it. Points that differ only in keys that have no effect on them are merged.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self._kind: Any = Settings if request.data is None else FitSettings
        self._made: dict[Any, Any] = {}
        self._check_sections()
        shared = _in_section("", request.values).items()
        given = {x: y for x, y in shared if x in declarations(RunSettings)}
        self.settings = RunSettings(seeds=given.pop("seeds", self._kind.seeds), **given)
        expansion = Expansion(request, self.settings.seed, self.settings.samples)
        if (members := expansion.count * self.settings.seeds) > MAX_MEMBERS:
            raise FieldError(
                "sweep",
                f"makes {members:,} members, but the limit is {MAX_MEMBERS:,}. "
                "Use fewer points or seeds.",
            )
        changes = list(expansion)
        self._check_keys(changes)
        points = [self._point(change) for change in changes]
        # `_part` caches by object id, so `changes` keeps these values alive.
        changes += (ends := [changes[0] | end for end in expansion.ends])
        self._extremes = [self._part("agent", request.values | end) for end in ends]
        for end in ends:
            self._part("env", request.values | end)
        for section in () if request.is_stored else registry.BUILT_IN:
            with within(section):
                check_used([getattr(point, section) for point in points])
        self.points = _distinct(points)
        self.evaluation = self._resolve_evaluation()
        self.data: Transition | None = None
        if request.data is not None:
            spaces = {
                (point.env.observation_space, point.env.action_space) for point in self.points
            }
            if len(spaces) > 1:
                raise FieldError(
                    "sweep", "changes the spaces, so one dataset cannot fit all points."
                )
            self.data = read_data(self.points[0].env, request.data)
            for point in () if request.is_stored else self.points:
                point.agent.check_data(point.env, self.data)

    @property
    def unit(self) -> str:
        """The unit of the training budget, which is `"steps"`, or `"iterations"` for `fit`."""
        return str(self._kind.sweepable[0])

    def _check_sections(self) -> None:
        for key in [*self.request.values, *self.request.varied]:
            section = key.partition(".")[0]
            if key in SECTIONS:
                raise FieldError(key, f"is a section. Name a key inside it, as in {key}.KEY.")
            if "." in key and section not in SECTIONS[:3]:
                raise FieldError(
                    key, f"there is no section [{section}]. {suggest(section, SECTIONS)}"
                )

    def _check_keys(self, changes: list[dict[str, Any]]) -> None:
        known = list(declarations(self._kind))
        for section in registry.BUILT_IN:
            key = f"{section}.name"
            names = {
                repr(x := change.get(key, self.request.values.get(key))): x for change in changes
            }
            fields = [
                x for name in names.values() for x in declarations(registry.find(section, name))
            ]
            known += [f"{section}.{name}" for name in dict.fromkeys(["name", *fields])]
        known += [f"evaluation.{name}" for name in declarations(engine.Evaluation)]
        sweepable = [key for key in known if key.startswith(("env.", "agent."))]
        sweepable += self._kind.sweepable
        varied = self.request.varied
        for key in [*self.request.values, *varied]:
            if key not in known:
                place, _, name = key.rpartition(".")
                # A key in the wrong section is likelier than a similar name in the right one.
                near = [x for x in known if x.rpartition(".")[2] in (name, *aliases(name))]
                fix = suggest(name, _in_section(place, dict.fromkeys(known)))
                raise FieldError(key, f"unknown key. {suggest(near[0], near) if near else fix}")
            if key in varied and key not in sweepable:
                raise FieldError(key, "applies to the whole run, so it cannot be swept.")

    def _point(self, changes: dict[str, Any]) -> Point:
        given = self.request.values | {key: x for key, x in changes.items() if key != NAME}
        parts = {section: self._part(section, given) for section in ("env", "agent", "")}
        env, agent, settings = parts.values()
        values = {NAME: changes[NAME]} if NAME in changes else {}
        for key in changes:
            section, _, name = key.rpartition(".")
            if section and name == "name":
                values[key] = registry.name_of(type(parts[section]))
            elif name in declarations(type(parts[section])) and name not in parts[section].unused():
                values[key] = getattr(parts[section], name)
        for key in self.request.points.get(changes.get(NAME, ""), ()):
            section, _, name = key.rpartition(".")
            if name != "name" and name not in declarations(cls := type(parts[section])):
                raise FieldError(
                    key,
                    f"is in point {changes[NAME]!r}, but {registry.name_of(cls)} lacks it.",
                )
        plan = settings.plan(agent)
        try:
            if not self.request.is_stored:
                engine.check(env, agent, plan if self.request.data is None else None)
        except engine.IncompatibleAgentError as error:
            fitting = ", ".join(registry.fitting_agents(env)) or "none of the built-in ones"
            raise FieldError("agent.name", f"{error} Agents that fit: {fitting}.") from None
        return Point(values, env, agent, plan)

    def _part(self, section: Any, given: dict[str, Any]) -> Any:
        """Builds the environment, agent or settings, which points with equal values share."""
        fields = _in_section(section, given)
        identity = section, tuple((name, id(value)) for name, value in fields.items())
        if identity not in self._made:
            cls = registry.find(section, fields.pop("name", None)) if section else self._kind
            if section == "agent":
                cls = with_stored_defaults(cls, self.request.defaults)
            declared = declarations(cls)
            own = {
                name: value.number(declared[name].whole) if isinstance(value, Drawn) else value
                for name, value in fields.items()
                if name in declared
            }
            with within(section):
                self._made[identity] = (cls.restored if self.request.is_stored else cls)(
                    **self.request.defaults.get(registry.name_of(cls), {}) | own
                )
        return self._made[identity]

    def _resolve_evaluation(self) -> engine.Evaluation:
        """Fills in the evaluation's defaults, with one gamma and one score for the whole run."""
        with within("evaluation"):
            evaluation = engine.Evaluation(**_in_section("evaluation", self.request.values))
        envs = {point.env for point in self.points}
        endless = any(env.step_limit is None for env in envs)
        scores = {evaluation.rank_by or env.default_score for env in envs}
        if len(scores) > 1:
            choices = " or ".join(sorted(scores))
            raise FieldError("evaluation.rank_by", f"differs between points. Set it to {choices}.")
        if endless and scores != {"training_reward"}:
            raise FieldError(
                "evaluation.rank_by", "needs episodes, and there are none. Use 'training_reward'."
            )
        if self.request.data is not None and scores == {"training_reward"}:
            raise FieldError(
                "evaluation.rank_by",
                "needs a score from episodes, because fit takes no environment steps.",
            )
        rank_by, gamma = scores.pop(), evaluation.gamma
        if gamma is None:  # A bandit's optimality gap is measured over a single pull.
            gamma = 0.0 if endless else self._largest_gamma(rank_by)
        better = self._better(evaluation.better, rank_by)
        return evaluation.replace(gamma=gamma, rank_by=rank_by, better=better)

    def _largest_gamma(self, rank_by: str) -> float:
        """Returns the largest gamma of any agent, including the ends of a swept range.

        A custom agent may store its discount factor under another name, so no default is assumed
        for it where the results depend on gamma.
        """
        unknown = {
            type(point.agent): point.env
            for point in self.points
            if not (hasattr(point.agent, "gamma") or isinstance(point.agent, Random))
        }
        for cls, env in unknown.items():
            engine.check_shapes(env)
            if rank_by == "discounted_return" or planning.has_model(env):
                raise FieldError(
                    "evaluation.gamma",
                    f"is needed, since {cls.__name__} has no field gamma. "
                    "Set it to the agent's discount, or give the agent a gamma.",
                )
        agents = [*(point.agent for point in self.points), *self._extremes]
        gammas = [getattr(agent, "gamma", None) for agent in agents]
        return float(max((x for x in gammas if x is not None), default=0.99))

    def _better(self, given: str | None, rank_by: str) -> str | None:
        """Returns whether longer or shorter episodes win, or None if unknown or irrelevant."""
        if rank_by != "episode_length":
            if given:
                raise FieldError(
                    "evaluation.better", "has no effect unless rank_by is episode_length."
                )
            return None
        envs = {point.env for point in self.points}
        aims = {env.longer_is_better for env in envs}
        known = "longer" if aims == {True} else "shorter" if aims == {False} else None
        if not (given or known) and len(envs) < len(self.points):
            raise FieldError(
                "evaluation.better", 'is needed to rank by episode_length: "longer" or "shorter".'
            )
        return given or known


@contextlib.contextmanager
def within(section: str) -> Iterator[None]:
    """Qualifies the key of a `FieldError` with the section that it belongs to."""
    try:
        yield
    except FieldError as error:
        error.key = f"{section}.{error.key}".lstrip(".")
        raise


def _in_section(section: str, values: dict[str, Any]) -> dict[str, Any]:
    parts = ((key.rpartition("."), value) for key, value in values.items())
    return {name: value for (own, _, name), value in parts if own == section}


def _distinct(points: list[Point]) -> list[Point]:
    first: dict[Any, Point] = {}
    for point in points:
        first.setdefault(tuple(point.values.items()), point)
    return list(first.values())
