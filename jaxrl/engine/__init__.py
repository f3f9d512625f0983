"""The only loop over time, instances, members and devices. It writes no file."""

from jaxrl.engine.checks import IncompatibleAgentError, check, check_agent_shapes, check_shapes
from jaxrl.engine.cohort import Callbacks, Cohort, Snapshot, Trained
from jaxrl.engine.datasets import collect
from jaxrl.engine.evaluation import Evaluation, evaluate_members
from jaxrl.engine.member.loop import Member
from jaxrl.engine.member.streams import Streams, member_key
from jaxrl.engine.plan import Plan
from jaxrl.engine.population import Population, use_all_cores
from jaxrl.engine.programs import nbytes, shapes_of, signature
from jaxrl.engine.progress import PHASES, Listener, Progress, Timer
from jaxrl.engine.single_member import evaluate, init_member, train_member
