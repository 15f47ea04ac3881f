"""millrace on the test cluster, installed and used as the manual says."""

import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import images, services
from .services import wait_for

Json = dict[str, Any]

SERVER = "http://127.0.0.1:7878"
BINARY = Path("bin/millrace").absolute()
# The same image under a second name, for a step to ask for.
OTHER_IMAGE = "localhost/other:1"
OUR_JOBS = "--selector=app.kubernetes.io/managed-by=millrace"


def run(*command: str, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=services.PATIENCE_SECONDS + 30)
    if done.returncode != 0:
        raise RuntimeError(f"`{' '.join(command)}` exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def objects(kind: str, selector: str = OUR_JOBS) -> list[Json]:
    return list(json.loads(run("kubectl", "get", kind, selector, "--output=json"))["items"])


def install() -> None:
    images.load_millrace(["localhost/millrace:test", OTHER_IMAGE], BINARY)
    services.start_postgres()
    create_secret("database", {"url": f"{services.POSTGRES}/postgres"})
    create_secret("bucket", services.start_minio(BINARY.with_name("minio")))
    run("kubectl", "create", "configmap", "kubeconfig", "--from-file=config=cluster/kubeconfig.yaml")
    deploy()
    os.environ.update(MILLRACE_SERVER=SERVER, MILLRACE_TOKEN=create_token("tester", "admin"))


def deploy(*values: str) -> None:
    """Installs, or with `values` upgrades."""
    settings = [f"--set={value}" for value in values] or ["--install", "--values=cluster/values.yaml"]
    run("helm", "upgrade", "--reuse-values", "millrace", "chart", *settings)
    run("kubectl", "rollout", "status", "deploy/millrace", f"--timeout={services.PATIENCE_SECONDS}s")


def create_secret(name: str, data: dict[str, str]) -> None:
    run(
        "kubectl",
        "create",
        "secret",
        "generic",
        name,
        *(f"--from-literal={key}={value}" for key, value in data.items()),
    )


def create_token(name: str, role: str) -> str:
    return run("kubectl", "exec", "deploy/millrace", "--", "millrace", "token", "create", name, "--role", role).strip()


def get(path: str, token: str = "") -> Any:
    headers = {"Authorization": f"Bearer {token or os.environ['MILLRACE_TOKEN']}"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(f"{SERVER}/api/v1/{path}", headers=headers), timeout=60) as answer:
        return json.load(answer)


def describe() -> None:
    """What to read after a failure."""
    for command in (
        ["kubectl", "get", "jobs,pods"],
        ["sh", "-c", "kubectl get events --sort-by=.lastTimestamp | tail -n 25"],
        ["kubectl", "logs", "--selector=app.kubernetes.io/name=millrace", "--prefix", "--tail=30", "--ignore-errors"],
        [str(BINARY), "status", "last"],
    ):
        subprocess.run(command, stdout=sys.stderr)


class Run:
    def __init__(self, file: Path, *flags: str) -> None:
        self.id: str = json.loads(run(str(BINARY), "submit", str(file), "--json", *flags))["id"]

    @classmethod
    def of_steps(cls, **steps: Json) -> "Run":
        file = Path.home() / "pipeline.yaml"
        file.write_text(json.dumps({"name": "check", "steps": steps}))
        return cls(file)

    def ends(self, state: str) -> Json:
        """Returns the steps."""

        def ended() -> Json | None:
            view = get(f"runs/{self.id}?wait_ms=5000")
            return None if view["state"] in ("queued", "running") else view

        view = wait_for("the run to end", ended)
        assert view["state"] == state, json.dumps(view, indent=1)
        return dict(view["steps"])

    def wait(self, step: str, what: str, holds: Callable[[Json], object]) -> Json:
        def look() -> Json | None:
            view = get(f"runs/{self.id}")
            if holds(view["steps"][step]):
                return dict(view["steps"][step])
            assert view["state"] in ("queued", "running"), f"the run ended before {what}: {json.dumps(view, indent=1)}"
            return None

        return wait_for(what, look)

    def attempts(self, step: str) -> list[Json]:
        return [attempt for attempt in get(f"runs/{self.id}/attempts")["items"] if attempt["step"] == step]

    def errors(self, step: str) -> list[str]:
        return [attempt["failure"]["message"] for attempt in self.attempts(step) if attempt["failure"]]

    def running_pods(self) -> list[Json]:
        pods = objects("pods", f"--selector=millrace/run={self.id}")
        return [
            pod for pod in pods if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        ]

    def log(self, step: str) -> str:
        return run(str(BINARY), "logs", self.id, step)

    def cancel(self) -> None:
        run(str(BINARY), "cancel", self.id)
        self.ends("cancelled")
