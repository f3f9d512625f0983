"""Running an experiment: the runner, its results and their statistics, storage, and Ray."""
