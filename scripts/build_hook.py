"""Adds to the wheel what is not Python: the extension, a Postgres, and their licences.

MILLRACE_LIBRARY names a libmillrace_native.so to pack instead of building one.
"""

import asyncio
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rattler
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent.parent

# Users' homes open only with the major version that made them, so a later one cannot simply take its place.
POSTGRES = "postgresql ==16.14"
# It would triple the size, and the database sorts by bytes.
WITHOUT_ICU = "icu <0.0a0"
# For the few paths that are not relative, such as OpenSSL's settings: only root can write there. It is as long as the
# prefix that Postgres was compiled with, whose length is built into the code that finds the relative ones.
FIXED_PREFIX = "/usr".rjust(255, "/")
NOBODY = 65_534
# What `initdb` and the server open, apart from the libraries that they link.
POSTGRES_FILES = (
    "bin/initdb",
    "bin/postgres",
    "lib/dict_snowball.so",
    "lib/plpgsql.so",
    "share/*.conf.sample",
    "share/extension/plpgsql*",
    "share/information_schema.sql",
    "share/postgres.bki",
    "share/snowball_create.sql",
    "share/sql_features.txt",
    "share/system_*.sql",
    "share/timezonesets/Default",
    "share/tsearch_data/*.stop",
)


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux" or platform.libc_ver()[0] != "glibc":
            sys.exit("millrace's Python package runs only on Linux with glibc")
        if version == "editable":
            package = ROOT / "sdk/python/millrace"
        else:
            self.stage = tempfile.TemporaryDirectory()
            package = Path(self.stage.name)
            build_data["force_include"][str(package)] = "millrace"

        add_postgres(package / "_postgres")
        add_cluster(package / "_postgres")
        add_extension(package / "_native.abi3.so")
        with (package / "LICENSES-THIRD-PARTY").open("w") as file:
            subprocess.run([sys.executable, ROOT / "scripts/licences.py", "millrace-python"], stdout=file, check=True)
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{platform_tag(package)}"


def add_extension(to: Path) -> None:
    library = os.environ.get("MILLRACE_LIBRARY") or build_library()
    to.unlink(missing_ok=True)
    # The symbol table stays: stack dumps and profiles name their frames from it.
    subprocess.run(["strip", "--strip-debug", "-o", to, library], check=True)


def build_library() -> str:
    if not shutil.which("cargo"):
        sys.exit("building millrace takes Rust: see https://rustup.rs, then run `rustup target add wasm32-wasip2`")
    build = ["cargo", "build", "--release", "--locked", "--package", "millrace-python"]
    output = subprocess.check_output([*build, "--message-format=json-render-diagnostics"], cwd=ROOT)
    files: list[str] = [file for line in output.splitlines() for file in json.loads(line).get("filenames", [])]
    return next(file for file in files if file.endswith("/libmillrace_native.so"))


def add_postgres(to: Path) -> None:
    """Takes it from conda-forge, whose programs find their libraries and data relative to themselves."""
    shutil.rmtree(to, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder)
        asyncio.run(install_postgres(prefix))
        files = files_of_postgres(prefix)
        for file in files:
            (to / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(prefix / file, to / file)
        for record in (prefix / "conda-meta").glob("*.json"):
            package = json.loads(record.read_text())
            if files.intersection(package["files"]):
                notices = Path(package["extracted_package_dir"], "info/licenses")
                shutil.copytree(notices, to / "licenses" / record.stem)


def add_cluster(postgres: Path) -> None:
    """An empty one, so that a user's first run need not wait for `initdb`."""
    options = (ROOT / "orchestrator/control/postgres/initdb.options").read_text().splitlines()
    # `initdb` would choose by this machine. Every machine that can run Postgres has System V's.
    options += ["--set", "dynamic_shared_memory_type=sysv"]
    # It refuses to run as root, and another user may not reach TMPDIR.
    user = NOBODY if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        copy = Path(scratch, "postgres")
        shutil.copytree(postgres, copy)
        if user:
            for path in [Path(scratch), copy, *copy.rglob("*")]:
                os.chown(path, user, user)
        data = Path(scratch, "data")
        initdb = [f"{copy}/bin/initdb", f"--pgdata={data}", *options]
        subprocess.run(initdb, env={"TZ": "GMT"}, cwd=scratch, user=user, stdout=subprocess.DEVNULL, check=True)
        with zipfile.ZipFile(postgres / "cluster.zip", "w") as archive:
            for path in sorted(data.rglob("*")):
                archive.write(path, path.relative_to(data))


async def install_postgres(prefix: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], [POSTGRES], constraints=[WITHOUT_ICU], virtual_packages=machine)
    await rattler.install(packages, prefix, alternative_target_prefix=FIXED_PREFIX, show_progress=False)


def files_of_postgres(prefix: Path) -> set[str]:
    """`POSTGRES_FILES`, with all the libraries that they need but the C library's."""
    waiting = []
    for pattern in POSTGRES_FILES:
        waiting += list(prefix.glob(pattern)) or sys.exit(f"{POSTGRES} has no {pattern}")
    found = set()
    while waiting:
        file = waiting.pop()
        if file.exists() and file not in found:
            found.add(file)
            waiting += [prefix / "lib" / name for name in linked_libraries(file)]
    return {str(file.relative_to(prefix)) for file in found}


def platform_tag(package: Path) -> str:
    """Names the oldest glibc that has all that the package's programs and libraries ask for."""
    minors = [17]
    for file in filter(Path.is_file, package.rglob("*")):
        minors += [int(name.split(".")[1]) for name in symbol_versions(file) if name.startswith("GLIBC_2.")]
    return f"manylinux_2_{max(minors)}_{platform.machine()}"


def linked_libraries(file: Path) -> Iterator[str]:
    for section in sections(file):
        if isinstance(section, DynamicSection):
            yield from (vars(tag)["needed"] for tag in section.iter_tags("DT_NEEDED"))


def symbol_versions(file: Path) -> Iterator[str]:
    for section in sections(file):
        if isinstance(section, GNUVerNeedSection):
            for _library, versions in section.iter_versions():
                yield from (version.name for version in versions)


def sections(file: Path) -> Iterator[object]:
    """None, unless it is a program or a library."""
    with file.open("rb") as stream:
        if stream.read(4) == b"\x7fELF":
            yield from ELFFile(stream).iter_sections()
