"""The only loop over time, instances, members and devices. It reads no file and prints nothing."""

from jaxrl.engine.devices import use_all_cores
from jaxrl.engine.evaluation import Evaluation
from jaxrl.engine.member import Member
from jaxrl.engine.meter import Meter, Progress
from jaxrl.engine.plan import Duration, Plan, UnfitError, check
from jaxrl.engine.population import Population, Trained
from jaxrl.engine.programs import signature
from jaxrl.engine.pure import evaluate, init_member, train_member
from jaxrl.engine.streams import member_key

__all__ = [
    "Duration",
    "Evaluation",
    "Member",
    "Meter",
    "Plan",
    "Population",
    "Progress",
    "Trained",
    "UnfitError",
    "check",
    "evaluate",
    "init_member",
    "member_key",
    "signature",
    "train_member",
    "use_all_cores",
]
