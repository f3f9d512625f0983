"""Steps per second of jaxrl beside its peers. Run `python -m benchmarks`."""
