"""Assemble image archives from this machine's files, and load them into the cluster. Run alone, it loads BusyBox."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path

BUSYBOX = "localhost/busybox:1"
CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")


def load_busybox() -> None:
    # It is also the pod sandbox's image, so its default command must wait for ever.
    load([BUSYBOX], busybox_files(), ["/bin/sleep", "2147483647"])


def load_millrace(names: list[str], binary: Path) -> None:
    """The binary, the libraries that it links, and BusyBox for `exec` steps."""
    linked = subprocess.run(["ldd", binary], check=True, capture_output=True, text=True).stdout
    needed = [*map(Path, re.findall(r"(/\S+) \(0x", linked)), CERTIFICATES]
    files = {str(path.relative_to("/")): path.read_bytes() for path in needed}
    load(names, {**files, **busybox_files(), "bin/millrace": binary.read_bytes()}, ["millrace", "--help"])


def busybox_files() -> dict[str, bytes]:
    busybox = Path(shutil.which("busybox") or "busybox").read_bytes()
    return {f"bin/{applet}": busybox for applet in ("sh", "sleep")}


def load(names: list[str], files: Mapping[str, bytes], command: list[str]) -> None:
    layer = tar(files)
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": command},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}]
    archive = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    subprocess.run(
        ["ctr", "-n", "k8s.io", "images", "import", "-"], input=tar(archive), check=True, stdout=subprocess.DEVNULL
    )


def tar(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for folder in sorted({str(parent) for name in files for parent in Path(name).parents} - {"."}):
            entry = tarfile.TarInfo(folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


if __name__ == "__main__":
    load_busybox()
