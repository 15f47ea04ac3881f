"""What an installation needs beside the cluster. All listen on loopback, and end with the namespaces."""

import http.server
import os
import secrets
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

NOBODY = 65534
PATIENCE_SECONDS = 300
POSTGRES = "postgres://millrace@127.0.0.1"
BUCKET = Path("/var/lib/minio/millrace")


def wait_for(what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.2)
    return found


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def postgres_program(name: str) -> str:
    folders = [os.environ.get("MILLRACE_POSTGRES_BIN", ""), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=":".join([*filter(None, folders), os.environ["PATH"]])) or name


def start_postgres() -> None:
    data = Path("/var/lib/postgres")
    data.mkdir()
    os.chown(data, NOBODY, NOBODY)
    options = "-c listen_addresses=127.0.0.1 -c unix_socket_directories="
    for command in (
        [
            postgres_program("initdb"),
            "--username=millrace",
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ],
        [postgres_program("pg_ctl"), "start", "--wait", f"--log={data}/log", f"--options={options}"],
    ):
        subprocess.run(
            [*command, "-D", data], user=NOBODY, group=NOBODY, cwd=data, check=True, stdout=subprocess.DEVNULL
        )


def start_minio(binary: Path) -> dict[str, str]:
    """Returns its credentials. A folder in MinIO's drive is a bucket."""
    BUCKET.mkdir(parents=True)
    user, password = "millrace", secrets.token_hex(16)
    quiet = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off"}
    environment = {"HOME": str(Path.home()), "MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password, **quiet}
    with (Path.home() / "minio.log").open("w") as log:
        subprocess.Popen(
            [binary, "server", "--address=127.0.0.1:9000", BUCKET.parent], env=environment, stdout=log, stderr=log
        )
    wait_for("MinIO", lambda: is_listening(9000))
    return {"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": password}


def start_empty_registry() -> str:
    """An image registry that holds nothing. Returns its address."""

    class NotFound(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), NotFound)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_port}"
