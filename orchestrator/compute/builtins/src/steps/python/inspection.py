"""Finds what is wrong with a step's function without running its file."""

import ast
import symtable
from importlib.util import decode_source

from _millrace import project

BINDS_UNSEEN = {"__getattr__", "exec", "globals", "setattr", "vars"}


def fault_in(order: dict[str, str]) -> str | None:
    """A message, if the file is not valid or cannot have the name."""
    file = order["file"]
    try:
        with open(order["path"], "rb") as opened:
            source = decode_source(opened.read())
        compile(source, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        return f"`{file}`{line}: {type(error).__name__}: {error.msg}"
    except ValueError as error:
        return f"`{file}` is not Python: {error}"

    names = set(symtable.symtable(source, file, "exec").get_identifiers())
    has_star = any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(ast.parse(source)))
    name = order["name"].partition(".")[0]
    if name in names or has_star or names & BINDS_UNSEEN:
        return None
    return project.lacks(file, name, names)
