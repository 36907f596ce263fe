"""docker-compose.yml without Docker: `python -m benchmarks.proofs.machines`, as root.

The compose client resolves the file. Each service's command then runs with its environment in a network
namespace of its own, which is wired to just its networks. Images, users and memory limits play no part.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.proofs import Figures, construction, expect, show
from benchmarks.service import command, environment, eventually

_ROOT = Path(__file__).resolve().parents[2]
_SUBNETS = {"private": "10.77.1", "public": "10.77.2"}


def compose_client() -> list[str] | None:
    for client in (["docker-compose"], ["docker", "compose"]):
        if (
            shutil.which(client[0])
            and not subprocess.run([*client, "version"], capture_output=True).returncode
        ):
            return client
    return None


def resolved(**variables: str) -> Any:
    """The compose file as Docker would get it, with the GPU profile."""
    arguments = ["--env-file", os.devnull, "--profile", "gpu", "config", "--format", "json"]
    client = compose_client() or ["docker-compose"]
    return json.loads(
        subprocess.check_output([*client, *arguments], cwd=_ROOT, env=environment() | variables)
    )


def _ip(*arguments: str) -> None:
    subprocess.run(["ip", *arguments], check=True)


class _Lab:
    """Machines on two bridges. The bridges have a namespace too, so this machine's network is untouched."""

    def __init__(self, stack: ExitStack, services: Any) -> None:
        self._stack, self._services, self._prefix = stack, services, f"lowdisc-{secrets.token_hex(3)}"
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lowdisc-")))
        self.addresses: dict[str, dict[str, str]] = {}
        self._switch = self._namespace("switch")
        for network in _SUBNETS:
            _ip("-n", self._switch, "link", "add", network, "up", "type", "bridge")
        self.add("redis", services["redis"]["networks"])
        (self._folder / "hosts").write_text(
            f"127.0.0.1 localhost\n{self.addresses['redis']['private']} redis\n"
        )

    def _namespace(self, name: str) -> str:
        _ip("netns", "add", namespace := f"{self._prefix}-{name}")
        self._stack.callback(_ip, "netns", "delete", namespace)
        _ip("-n", namespace, "link", "set", "lo", "up")
        return namespace

    def add(self, machine: str, networks: Sequence[str]) -> None:
        namespace, number = self._namespace(machine), len(self.addresses) + 1
        self.addresses[machine] = {network: f"{_SUBNETS[network]}.{number}" for network in networks}
        for network, address in self.addresses[machine].items():
            port = f"{network}{number}"
            _ip(
                "-n",
                self._switch,
                "link",
                "add",
                port,
                "type",
                "veth",
                "peer",
                "name",
                network,
                "netns",
                namespace,
            )
            _ip("-n", self._switch, "link", "set", port, "master", network, "up")
            _ip("-n", namespace, "address", "add", f"{address}/24", "dev", network)
            _ip("-n", namespace, "link", "set", network, "up")

    def plug(self, machine: str, state: str) -> None:
        _ip("-n", self._switch, "link", "set", f"private{list(self.addresses).index(machine) + 1}", state)

    def _on(self, machine: str, service: str | None, arguments: Sequence[str]) -> dict[str, Any]:
        # `ip netns exec` has mounts of its own, so only this command sees these hosts.
        script = 'mount --bind hosts /etc/hosts && exec "$@"'
        return {
            "args": ["ip", "netns", "exec", f"{self._prefix}-{machine}", "sh", "-c", script, "-", *arguments],
            "env": {name: value for name, value in environment().items() if "proxy" not in name.lower()}
            | (self._services[service]["environment"] if service else {}),
            "cwd": self._folder,
            "text": True,
        }

    def run(self, machine: str, service: str | None, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(**self._on(machine, service, arguments), capture_output=True, timeout=120)

    def start(self, machine: str, service: str) -> subprocess.Popen[str]:
        about = self._services[service]
        if machine not in self.addresses:
            self.add(machine, about["networks"])
        arguments = command(*about["command"]) if "build" in about else about["command"]
        options = self._on(machine, service, arguments)
        process = subprocess.Popen(**options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return process

    def wait_until_healthy(self, machine: str, service: str) -> None:
        form, program, *rest = self._services[service]["healthcheck"]["test"]
        arguments = ["sh", "-c", program] if form == "CMD-SHELL" else [sys.executable, *rest]
        eventually(lambda: self.run(machine, service, *arguments).returncode == 0 or time.sleep(0.3))


def _prove(lab: _Lab) -> Figures:
    def fetch(api: str, path: str, body: Any = None, *, keyed: bool = True) -> str:
        curl = [
            "curl",
            "--silent",
            "--max-time",
            "100",
            f"http://{lab.addresses[api]['public']}:8000/v1/{path}",
        ]
        curl += ["--oauth2-bearer", key] * keyed + ["--data", json.dumps(body)] * (body is not None)
        return lab.run("user", None, *curl).stdout

    def call(api: str, path: str, body: Any = None) -> Any:
        return json.loads(fetch(api, path, body))

    def ready() -> int:
        return sum(worker["state"] == "ready" for worker in call("api1", "health").get("workers", ()))

    def running(job: Any) -> Any:
        return eventually(lambda: (now := call("api2", f"jobs/{job['id']}"))["state"] == "running" and now)

    lab.add("user", ["public"])
    lab.start("redis", "redis")
    lab.wait_until_healthy("redis", "redis")
    expect(lab.start("api1", "api").wait(60) == 1, "the API started without a key")
    key = lab.run("api1", "api", *command("keys", "create", "ada", "--role", "admin")).stdout.strip()
    processes = [lab.start(machine, "api") for machine in ("api1", "api2")]
    processes += [lab.start("worker1", "worker"), lab.start("quick", "quick-worker")]
    for machine in ("api1", "api2"):
        lab.wait_until_healthy(machine, "api")
    eventually(lambda: ready() == 2)

    expect("Unauthorized" in fetch("api1", "jobs", keyed=False), "a call without a key was served")
    ping = ("redis-cli", "-h", "redis", "ping")
    expect("unreachable" in lab.run("user", None, *ping).stderr, "a user can reach Redis")
    expect("NOAUTH" in lab.run("worker1", None, *ping).stdout, "Redis asks for no password")
    refusal = call("api1", "generators", construction(0) | {"device": "gpu"})
    expect(refusal.get("status") == 422, "a job for a missing GPU was accepted")

    first = running(call("api1", "generators", body := construction(1, 1 << 20, 50_000)))
    expect(call("api2", "generators", body)["id"] == first["id"], "the two APIs made two jobs of one request")
    began = time.monotonic()
    expect(call("api2", "generators?wait=60", construction(2))["state"] == "succeeded", "a quick job waited")
    quick = time.monotonic() - began
    processes.append(lab.start("worker2", "worker"))
    eventually(lambda: ready() == 3)

    lab.plug("worker1", "down")
    began = time.monotonic()
    eventually(lambda: call("api1", f"jobs/{first['id']}")["attempts"] == 2)
    moved = time.monotonic() - began
    lab.plug("worker1", "up")
    second = running(call("api1", "generators", construction(3, 1 << 20, 50_000)))
    expect(running(first)["attempts"] == 2, "the worker that came back disturbed its old job")
    for job in (first, second):
        expect(call("api2", f"jobs/{job['id']}/cancel", {})["state"] == "cancelled", "a job did not cancel")

    study = {"problem": {"name": "algebraic"}, "dimension": 200, "methods": ["sobol"]}
    job = call("api1", "studies", study | {"n": [1 << 26, 1 << 27]})
    expect("id" in job, f"the study was refused: {job}")
    eventually(lambda: 'unfinished_jobs{state="running"} 3' in fetch("api2", "../metrics"))  # Two are cells.
    expect(call("api2", f"jobs/{job['id']}/cancel", {})["state"] == "cancelled", "the study did not cancel")
    job = call("api1", "studies?wait=90", study | {"n": [64, 128, 256]})
    expect(job["state"] == "succeeded", "a study did not succeed")

    for process in processes:
        process.terminate()
    expect({process.wait(60) for process in processes} == {0}, "a service did not stop cleanly")
    return {
        "a quick job beside a long one, with curl": f"{quick * 1e3:.0f} ms",
        "from unplugging a worker to its job running on another": f"{moved:.1f} s",
    }


def machines() -> Figures:
    with ExitStack() as stack:
        return _prove(_Lab(stack, resolved(LOWDISC_REDIS_PASSWORD=secrets.token_hex(16))["services"]))


if __name__ == "__main__":
    show(machines())
