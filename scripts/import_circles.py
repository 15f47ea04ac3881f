"""Reports Rust files that import each other, directly or through others, in every crate or in the folders given.

To break a circle, move what the files share into a file that imports none of them.

It reads `use` lines and paths that start with `crate::` or `super::`, so a method call is not an import. A `pub use`
is followed to the file that defines the name, and does not count as an import itself. Tests are left out.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TEST_FILE = re.compile(r"(^|/)(tests?|testing|simulation|\w+_tests)(/|\.rs$)")
TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod \w+ \{\n.*?^\}\n", re.DOTALL | re.MULTILINE)
COMMENT = re.compile(r"//.*")
USE = re.compile(r"^\s*(pub\S* )?use ([^;]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")
INNERMOST_GROUP = re.compile(r"((?:\w+::)*)\{([^{}]*)\}")

# A module's path from the root of its crate, which is `()`.
Module = tuple[str, ...]


@dataclass
class SourceFile:
    path: Path
    imports: list[str]
    # Each name that a `use` brings in, with the path that it stands for.
    names: dict[str, str]


def flatten(tree: str) -> list[str]:
    """Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`."""

    def expand(group: re.Match[str]) -> str:
        prefix, items = group.groups()
        return ",".join(prefix + item.strip() for item in items.split(",") if item.strip())

    while "{" in tree:
        tree = INNERMOST_GROUP.sub(expand, tree)
    return [path.replace("::self", "") for path in tree.split(",")]


def parse(path: Path) -> SourceFile:
    code = COMMENT.sub("", TEST_MODULE.sub("", path.read_text()))
    file = SourceFile(path, imports=INLINE_PATH.findall(USE.sub("", code)), names={})
    for visibility, tree in USE.findall(code):
        for item in flatten(tree):
            target, _, alias = item.partition(" as ")
            file.names[alias or target.split("::")[-1]] = target
            if not visibility:
                file.imports.append(target)
    return file


class Crate:
    def __init__(self, folder: Path) -> None:
        self.files: dict[Module, SourceFile] = {}
        for path in sorted(folder.glob("src/**/*.rs")):
            relative = path.relative_to(folder / "src")
            if not TEST_FILE.search(relative.as_posix()):
                module = tuple(part for part in relative.with_suffix("").parts if part not in ("lib", "main", "mod"))
                self.files[module] = parse(path)

    def definer(self, module: Module, path: str) -> Module | None:
        """The module that defines what `path` names inside `module`, or None if another crate does."""
        segments = path.split("::")
        if segments[0] not in ("crate", "self", "super") and (*module, segments[0]) not in self.files:
            return None
        for segment in segments:
            if segment == "crate":
                module = ()
            elif segment == "super":
                module = module[:-1]
            elif (*module, segment) in self.files:
                module = (*module, segment)
            elif segment != "self":
                origin = self.files[module].names.get(segment, path)
                return module if origin == path else self.definer(module, origin)
        return module

    def imported_by(self, module: Module) -> set[Module]:
        definers = (self.definer(module, path) for path in self.files[module].imports)
        return {definer for definer in definers if definer is not None and definer != module}


def reachable(graph: dict[Module, set[Module]], start: Module) -> set[Module]:
    found: set[Module] = set()
    pending = [start]
    while pending:
        new = graph[pending.pop()] - found
        found |= new
        pending.extend(new)
    return found


def report(folder: Path) -> Iterator[str]:
    """A line for each file that is part of a circle, with its imports that lead back to it."""
    crate = Crate(folder)
    graph = {module: crate.imported_by(module) for module in crate.files}
    for module, imported in graph.items():
        leading_back = sorted("::".join(("crate", *other)) for other in imported if module in reachable(graph, other))
        if leading_back:
            yield f"{crate.files[module].path}: circular import of {', '.join(leading_back)}"


def every_crate() -> list[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*/Cargo.toml"]
    manifests = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout.splitlines()
    return [(ROOT / manifest).parent for manifest in manifests]


if __name__ == "__main__":
    folders = [Path(argument) for argument in sys.argv[1:]] or every_crate()
    sys.exit("\n".join(line for folder in folders for line in report(folder)) or None)
