"""The user's own code: loading it by its file, and telling one version of a function from another."""

import ast
import difflib
import functools
import importlib
import importlib.util
import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from _millrace.errors import Refusal
from _millrace.imports import tracker


def load(file: str, name: str) -> Any:
    """What the file calls `name`, which may have dots."""
    module = import_file(os.path.abspath(file))
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise Refusal(lacks(file, name, vars(module))) from None


def lacks(file: str, name: str, names: Iterable[str]) -> str:
    """Says that a file with these `names` does not have `name`."""
    hint = "".join(f"; did you mean `{near}`?" for near in difflib.get_close_matches(name, names, 1))
    return f"`{file}` has no `{name}`{hint}"


def import_file(path: str) -> ModuleType:
    """Imports it as a part of its package, or else as a script that finds the modules beside it."""
    folder = os.path.dirname(path)
    top = folder
    while os.path.isfile(os.path.join(top, "__init__.py")) and top != os.path.dirname(top):
        top = os.path.dirname(top)
    tracker.note(os.path.join(top, "__init__.py"))
    for searched in dict.fromkeys([os.getcwd(), top]):
        search_first(searched)

    is_in_package = top != folder
    # A folder without `__init__.py` is a package too, when it is seen from the project's.
    start = tracker.root if not is_in_package and path.startswith(tracker.root) else top
    name = os.path.relpath(path, start).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    if is_in_package:
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None, "the file's name ends in .py"
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def search_first(folder: str) -> None:
    """Its modules also hide those that the warm interpreter happens to have loaded."""
    sys.path.insert(0, folder)
    # Listing it by its path would make the result depend on every name in it.
    descriptor = os.open(folder, os.O_RDONLY)
    names = {entry.removesuffix(".py") for entry in os.listdir(descriptor)}
    os.close(descriptor)
    for name in names.intersection(sys.modules).difference(["__main__"], sys.builtin_module_names):
        place = os.path.join(folder, name)
        if os.path.isfile(place + ".py") or os.path.isfile(os.path.join(place, "__init__.py")):
            for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == name]:
                del sys.modules[loaded]


def reachable_code(name: str) -> list[ast.stmt]:
    """The project's statements that may bear on the function `name`. Definitions that nothing names are left out."""
    definitions: defaultdict[str, list[ast.stmt]] = defaultdict(list)
    pending: list[ast.stmt] = []
    for tree in tracker.trees.values():
        for statement in tree.body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef) and not statement.decorator_list:
                definitions[statement.name].append(statement)
            else:
                pending.append(statement)
    pending += definitions.pop(name.partition(".")[0], [])
    reached = []
    while pending:
        reached.append(pending.pop())
        for word in words_in(reached[-1]):
            pending += definitions.pop(word, [])
    return reached


def words_in(statement: ast.stmt) -> set[str]:
    """Its names, attributes and texts."""
    words = set()
    for node in ast.walk(statement):
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
                words.add(word)
            case ast.alias(name=word, asname=str()):
                words.add(word)
    return words
