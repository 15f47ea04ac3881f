"""The files that a text in the code may name. Native code, such as Polars', reads them without Python's knowing."""

import glob
import os
import re
from collections.abc import Iterator

MAX_PATH = 1000

GLOB = re.compile(r"[^*\\]*(/.*\*.*|\*.*[./]\w.*)")
"""A wildcard with a folder or an extension, which few regular expressions have."""


def paths_named(text: str, base: str) -> Iterator[str]:
    """The existing files and folders that `text` leads to from the folder `base`, with all that is in them."""
    if len(text) > MAX_PATH or not text.isprintable() or not any(character.isalnum() for character in text):
        return
    path = os.path.abspath(os.path.join(base, os.path.expanduser(text)))
    if os.path.exists(path):
        # These hold the project itself, or anybody's files.
        if not os.path.join(base, "").startswith(os.path.join(path, "")) and path != "/tmp":
            yield from within(path)
    elif GLOB.fullmatch(text):
        for found in glob.iglob(os.path.expanduser(text), root_dir=base, recursive=True):
            match = os.path.abspath(os.path.join(base, found))
            # A new match would show in the folder's listing.
            yield os.path.dirname(match)
            yield from within(match)


def within(path: str) -> Iterator[str]:
    """The path and all under it, but for what tools keep there."""
    if os.path.isfile(path):
        yield path
    for folder, subfolders, files in os.walk(path):
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != "__pycache__"]
        if "pyvenv.cfg" in files:
            subfolders.clear()
            continue
        yield folder
        yield from (os.path.join(folder, name) for name in files if not name.startswith("."))


def texts_in(value: object) -> Iterator[str]:
    """Those in JSON, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
