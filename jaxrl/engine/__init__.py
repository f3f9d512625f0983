"""The only loop over time, instances, members and devices. It writes no file."""

from jaxrl.engine.cohort import Cohort, Pauses, Snapshot, Trained
from jaxrl.engine.collecting import collect
from jaxrl.engine.devices import Layout, use_all_cores
from jaxrl.engine.evaluation import Evaluation, play_members
from jaxrl.engine.limits import host_memory
from jaxrl.engine.member import Member
from jaxrl.engine.meter import Meter, Progress
from jaxrl.engine.plan import Duration, Plan, UnfitError, check
from jaxrl.engine.population import Population
from jaxrl.engine.programs import nbytes, policy_like, signature
from jaxrl.engine.pure import evaluate, init_member, train_member
from jaxrl.engine.shapes import check_agent_shapes, check_shapes
from jaxrl.engine.streams import member_key

__all__ = [
    "Cohort",
    "Duration",
    "Evaluation",
    "Layout",
    "Member",
    "Meter",
    "Pauses",
    "Plan",
    "Population",
    "Progress",
    "Snapshot",
    "Trained",
    "UnfitError",
    "check",
    "check_agent_shapes",
    "check_shapes",
    "collect",
    "evaluate",
    "host_memory",
    "init_member",
    "member_key",
    "nbytes",
    "play_members",
    "policy_like",
    "signature",
    "train_member",
    "use_all_cores",
]
