"""Prints the licences of the crates and npm packages that a crate of ours holds: licences.py CRATE"""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTICES = ("license", "licence", "copying", "notice", "unlicense")


def output(command: str) -> str:
    return subprocess.run(command.split(), cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def crates(root: str) -> Iterator[tuple[str, Path]]:
    tree = output(f"cargo tree --locked --package {root} --edges normal,no-proc-macro --prefix none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    host = output("rustc --print host-tuple").strip()
    metadata = json.loads(output(f"cargo metadata --locked --format-version 1 --filter-platform {host}"))
    for crate in metadata["packages"]:
        if crate["source"] and (crate["name"], "v" + crate["version"]) in linked:
            yield f"{crate['name']} {crate['version']} ({crate['license']})", Path(crate["manifest_path"]).parent


def npm_packages() -> Iterator[tuple[str, Path]]:
    for path, package in json.loads((ROOT / "ui/package-lock.json").read_text())["packages"].items():
        if path and not package.get("dev") and not package.get("devOptional"):
            name = path.rpartition("node_modules/")[2]
            yield f"{name} {package['version']} ({package['license']})", ROOT / "ui" / path


def main() -> None:
    users = defaultdict(list)
    for title, folder in [*crates(sys.argv[1]), *npm_packages()]:
        files = [file for file in sorted(folder.glob("*")) if file.name.lower().startswith(NOTICES)]
        texts = [file.read_text(errors="replace").strip() for file in files if file.is_file()]
        for text in texts or ["Each of these is under the standard text of the licence that it names."]:
            users[text].append(title)
    for text, titles in users.items():
        print("=" * 80, *titles, "", text, "", sep="\n")


if __name__ == "__main__":
    main()
