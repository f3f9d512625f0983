"""The presets, installed as `jaxrl.configs`."""
