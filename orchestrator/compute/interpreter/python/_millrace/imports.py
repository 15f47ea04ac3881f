"""Records what a session's result depends on: the project's files that it uses, and the packages.

A file counts if it is imported, named by an `import` anywhere in the project's imported code, or opened in the
project's folder. So does one whose path is a text in that code, and the absence of a file that an import would have
found.
"""

import ast
import contextlib
import itertools
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType
from typing import Any

from _millrace.named import paths_named

Stamp = tuple[int, int, int] | None
"""A file's size, inode and time of last change, from before it was read. `None` if there was no such file."""

MAX_NAMED = 50_000
"""Well past the number of files at which the host stops caching."""

SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")


class Tracker:
    """There is one in a process. It is also a finder on `sys.meta_path`, which only listens."""

    def __init__(self) -> None:
        self.root = ""
        self.installed: tuple[str, ...] = ()
        self.stamps: dict[str, Stamp] = {}
        self.named: dict[str, Stamp] = {}
        self.replaced: set[str] = set()
        self.written: set[str] = set()
        self.wanted: set[str] = set()
        self.is_naming = False
        self.trees: dict[str, ast.Module] = {}

    def start(self, installed: tuple[str, ...], has_project: bool) -> None:
        """The project is the working folder."""
        self.installed = (*installed, *SYSTEM_FOLDERS)
        sys.meta_path.insert(0, self)
        if has_project:
            self.root = os.path.join(os.getcwd(), "")
            self.compile_from_source()
            sys.addaudithook(self.hear)

    def report(self) -> dict[str, Any]:
        """The files by their paths from the project's folder, and the top-level names of the modules."""
        names = {name.partition(".")[0] for name in [*sys.modules, *self.wanted]}
        names -= {*sys.stdlib_module_names, "__main__", "_millrace"}
        outputs = {*self.written, *map(os.path.dirname, self.written)}
        stamps = self.stamps | {path: stamp for path, stamp in self.named.items() if path not in outputs}
        return {
            "files": {os.path.relpath(path, self.root): stamp for path, stamp in stamps.items()},
            "modules": sorted(name for name in names if name.isidentifier()),
        }

    def is_own(self, path: str) -> bool:
        """Whether the absolute path is outside the standard library and the installed packages."""
        return not os.path.join(path, "").startswith(self.installed)

    def compile_from_source(self) -> None:
        """Python trusts a `.pyc` while its source has the same size and second, so a quick edit would be missed."""
        usual = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            path = os.path.abspath(loader.path)
            if not self.is_own(path):
                return usual(loader, fullname)
            self.follow(path)
            return compile(loader.get_data(path), path, "exec", dont_inherit=True)

        SourceFileLoader.get_code = get_code  # type: ignore[assignment]

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        """Hears of each module that is not yet loaded."""
        self.wanted.add(name)
        if self.root and self.is_asked_by_project(sys._getframe(1)):
            self.look_for([name.rpartition(".")[2]], sys.path if path is None else path)

    def is_asked_by_project(self, frame: FrameType | None) -> bool:
        """Libraries import hundreds of names, which are not worth a record each."""
        while frame is not None and "importlib" in frame.f_globals.get("__name__", ""):
            frame = frame.f_back
        return frame is not None and self.is_own(frame.f_code.co_filename)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The audit hook."""
        if event == "open" and not isinstance(arguments[0], int):
            self.opened(os.path.abspath(os.fsdecode(arguments[0])), arguments[2])
        elif event == "import" and arguments[1]:
            # Only an extension module comes with its file.
            self.note(os.path.abspath(arguments[1]))
        elif event in ("os.listdir", "os.scandir") and not isinstance(arguments[0], int):
            folder = os.path.abspath(os.fsdecode(arguments[0] or "."))
            lister = sys._getframe(1).f_globals.get("__name__", "")
            if os.path.join(folder, "").startswith(self.root) and "importlib" not in lister and not self.is_naming:
                self.note(folder)

    def opened(self, path: str, flags: int) -> None:
        """What the session reads back of its own writing does not count."""
        if flags & os.O_ACCMODE != os.O_RDONLY:
            self.written.add(path)
        if not path.startswith(self.root) and not path.endswith(".py"):
            return
        if flags & (os.O_TRUNC | os.O_EXCL):
            self.replaced.add(path)
        elif flags & os.O_ACCMODE != os.O_WRONLY and not os.path.isdir(path):
            self.note(path)

    def note(self, path: str) -> None:
        """Only the first sight of a file counts."""
        if path not in self.stamps and path not in self.replaced and self.is_own(path):
            self.stamps[path] = stamp_of(path)

    def note_named(self, texts: Iterable[str], folder: str) -> None:
        """Notes what the texts may name, from the project's folder or this one, unless Python turns out to write it."""
        # The folders that this lists are not the session's doing.
        self.is_naming = True
        for text, base in itertools.product(set(texts), {self.root, os.path.join(folder, "")}):
            for path in paths_named(text, base):
                if len(self.named) > MAX_NAMED or not self.is_own(path):
                    break
                if path not in self.named:
                    self.named[path] = stamp_of(path)
        self.is_naming = False

    def follow(self, path: str) -> None:
        """Notes a source file and all that it may import, since another process may do that unseen."""
        pending = [path]
        while pending:
            path = pending.pop()
            self.note(path)
            if path in self.trees or not os.path.isfile(path):
                continue
            tree = self.trees[path] = parse(path)
            self.note_named(texts_of(tree), os.path.dirname(path))
            for level, names in imported_by(tree):
                if level == 0:
                    self.wanted.add(names[0])
                folders = [os.path.join(path, *[".."] * level)] if level else sys.path
                pending += self.look_for(names, folders)

    def look_for(self, names: list[str], folders: Iterable[object]) -> list[str]:
        """Notes the places where a dotted name could be, and returns those of source files."""
        sources = []
        for folder in folders:
            if not isinstance(folder, str):
                continue
            place = os.path.abspath(folder)
            for name in names:
                if not self.is_own(place) or not os.path.isdir(place):
                    break
                place = os.path.join(place, name)
                sources.append(place + ".py")
                if os.path.isdir(place):
                    sources.append(os.path.join(place, "__init__.py"))
                else:
                    self.note(place)
        for source in sources:
            self.note(source)
        return sources


def stamp_of(path: str) -> Stamp:
    """Pipes and the like count as absent."""
    with contextlib.suppress(OSError, ValueError):
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode):
            return found.st_size, found.st_ino, found.st_ctime_ns
    return None


def parse(path: str) -> ast.Module:
    """Empty for a file that is not valid. Importing that will say why."""
    try:
        with open(path, "rb") as source:
            return ast.parse(source.read(), path)
    except (OSError, SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def texts_of(tree: ast.Module) -> Iterator[str]:
    """Its string constants, with the fixed parts of f-strings."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def imported_by(tree: ast.Module) -> Iterator[tuple[int, list[str]]]:
    """Each dotted name that may be a module, with the number of dots before it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield 0, alias.name.split(".")
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            for alias in node.names:
                yield node.level, [*package, alias.name]


tracker = Tracker()
