"""What is raised for a mistake of the user's or a failure of the machine, as opposed to a bug."""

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


class UnusedFieldError(FieldError):
    """A key was given a value that has no effect, because of the value of `switch`."""

    def __init__(self, key: str, switch: str, value: object) -> None:
        problem = f"has no effect with {switch} = {value!r}. Remove it, or change {switch}."
        super().__init__(key, problem)
        self.switch, self.args = switch, (key, switch, value)


def aliases(name: object) -> list[str]:
    """Our names for what another library calls `name`."""
    return [ours for ours, theirs in _ALIASES.items() if str(name).lower() in theirs.split()]


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `name`, or all of them if none is near."""
    choices = list(choices)
    nearest = [x for x in aliases(name) if x in choices] or difflib.get_close_matches(
        str(name).lower(), choices, n=1
    )
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
