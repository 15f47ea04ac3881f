"""Models from files and from the registry."""

import os
from dataclasses import dataclass
from datetime import datetime

from .. import _native
from .model import Model
from .server import current


@dataclass(frozen=True)
class RegisteredModel:
    """A name in the registry."""

    name: str
    latest: int
    """The newest version."""
    aliases: dict[str, int]
    """The version that each alias points at."""
    updated_at: datetime


def load(reference: str | os.PathLike[str], *, allow_code: bool = False) -> Model:
    """Loads a `.millrace` file, which needs no database, or `NAME`, `NAME@VERSION` or `NAME@ALIAS`.

    A model that would run Python code of its own is refused, unless you give `allow_code`.
    """
    if not isinstance(reference, str) or reference.endswith(".millrace") or "/" in reference:
        native = _native.Model.open(os.fspath(reference))
        version = {}
    else:
        server = current()
        with server.connection() as connection:
            version = server.request("GET", "models", reference)
            native = connection.model(version["digest"])
    native.prepare(allow_code)
    return Model(native, allow_code=allow_code, figures=version)


def models() -> list[RegisteredModel]:
    """The registry's models, by name."""
    return [
        RegisteredModel(found["name"], found["latest"], found["aliases"], datetime.fromisoformat(found["updated_at"]))
        for found in current().request("GET", "models")
    ]
