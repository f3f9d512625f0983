"""Prints pip constraints that hold each dependency, of the extras too, at its lower bound."""

import itertools
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
groups = project["dependencies"], *project["optional-dependencies"].values()
for requirement in sorted(set(itertools.chain(*groups))):
    print(requirement.replace(">=", "=="))
