"""Reading a config, expanding its sweep, validating it and writing it back."""
