"""The exceptions for invalid input and for failures of the machine, as opposed to bugs."""

import difflib
from collections.abc import Iterable

# What Stable-Baselines3, CleanRL, rejax, Gymnasium and the textbooks call our fields.
_ALIASES = {
    "buffer_size": "replay_size replay_capacity memory_size capacity",
    "double": "ddqn double_q double_dqn",
    "epochs": "n_epochs num_epochs update_epochs",
    "epsilon": "exploration_final_eps end_e eps_end epsilon_end epsilon_min eps",
    "epsilon_decay": "exploration_fraction eps_decay",
    "epsilon_start": "exploration_initial_eps start_e eps_start",
    "episodes": "n_eval_episodes eval_episodes",
    "gamma": "discount discount_factor",
    "hidden_sizes": "net_arch hidden_layer_sizes layers",
    "lambda_": "lambda lam q_lambda td_lambda",
    "learning_rate": "lr alpha step_size",
    "learning_rate_decay": "anneal_lr lr_decay",
    "learning_starts": "fill_buffer warmup_steps",
    "max_gradient_norm": "max_grad_norm grad_clip",
    "minibatches": "num_minibatches",
    "n_step": "n_steps multi_step",
    "noise_std": "exploration_noise action_noise sigma",
    "num_envs": "n_envs",
    "prioritized": "prioritized_replay per",
    "rollout_length": "train_freq train_frequency num_steps",
    "steps": "total_timesteps n_timesteps timesteps total_steps",
    "target_period": "target_update_interval target_network_frequency target_update_freq",
    "target_step_size": "tau polyak",
    "time_limit": "max_episode_steps max_steps_in_episode max_steps",
    "updates": "gradient_steps",
}


class InputError(ValueError):
    """The input is invalid. The message says what is wrong and how to fix it."""


class RunError(RuntimeError):
    """A run had to stop, as on a full disk. Its saved files are intact, and it can be resumed."""


class FieldError(InputError):
    """The value of one field is invalid.

    Args:
        key: The name of the field. Callers may qualify it, so that `gamma` becomes `agent.gamma`.
        problem: What is wrong and how to fix it, as text that follows the name.
    """

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class UnusedFieldError(FieldError):
    """A field was given a value that has no effect, because of the value of the field `switch`."""

    def __init__(self, key: str, switch: str, value: object) -> None:
        problem = f"has no effect with {switch} = {value!r}. Remove it, or change {switch}."
        super().__init__(key, problem)
        self.switch, self.args = switch, (key, switch, value)


def aliases(name: object) -> list[str]:
    """Returns jaxrl's names for the field that another library calls `name`."""
    return [ours for ours, theirs in _ALIASES.items() if str(name).lower() in theirs.split()]


def suggest(name: object, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the choice nearest to `name`, or else lists all choices."""
    choices = list(choices)
    similar = difflib.get_close_matches(str(name).lower(), choices, n=1)
    if nearest := [x for x in aliases(name) if x in choices] or similar:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
