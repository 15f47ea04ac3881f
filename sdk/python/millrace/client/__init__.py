"""Training, running and scoring from Python. Its public names are those of `millrace` itself.

Start at `submit`, which has `run` and `fit`. `server` finds or starts the server that they talk to.
"""
