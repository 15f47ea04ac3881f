"""One file for each suite: a docstring, and `run(bench)`."""
