"""What is raised for a mistake of the user's or a failure of the machine, as opposed to a bug."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message alone is enough to find the mistake and fix it."""


class RunError(RuntimeError):
    """A run had to stop, as on a full disk. What it had saved is intact, and it can be resumed."""


class FieldError(InputError):
    """Bad input for one key, which callers may qualify: `gamma` becomes `agent.gamma`."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class IdleError(FieldError):
    """A key was given a value that has no effect, because of the value of `switch`."""

    def __init__(self, key: str, switch: str, value: object) -> None:
        problem = f"has no effect with {switch} = {value!r}. Remove it, or change {switch}."
        super().__init__(key, problem)
        self.switch, self.args = switch, (key, switch, value)


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `name`, or all of them if none is near."""
    choices = list(choices)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
