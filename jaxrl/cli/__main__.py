"""`python -m jaxrl.cli`, for where the `jaxrl` script is not on the path."""

from jaxrl.cli import main

main()
