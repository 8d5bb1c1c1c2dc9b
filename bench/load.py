"""Starts servers on loopback, and measures them with wrk."""

import contextlib
import json
import random
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from common import read_column, run

SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", "/predict", {["Content-Type"] = "application/json"}, body))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(errors, 1e6 * summary.requests / summary.duration, latency:percentile(99) / 1e3)
end
"""


class Server(NamedTuple):
    port: int
    pid: int


class Speed(NamedTuple):
    requests_a_second: float
    p99_ms: float


def request_bodies(table: Path) -> list[str]:
    """A request for each text of a table, shuffled."""
    texts = read_column(table, "text")
    return [json.dumps({"inputs": text}) for text in random.Random(0).sample(texts, len(texts))]


@contextlib.contextmanager
def serving(*command: object, env: Mapping[str, str] | None = None) -> Iterator[Server]:
    """Runs a command with a free `--port`, from when it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(word) for word in (*command, "--port", port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, env=env) as process:
        try:
            while not is_up(port):
                if process.poll() is not None:
                    sys.exit(f"{' '.join(words)} failed")
                time.sleep(0.05)
            yield Server(port, process.pid)
        finally:
            process.terminate()


def is_up(port: int) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return bool(opener.open(f"http://127.0.0.1:{port}/openapi.json").read())
    except OSError:
        return False


def measure(server: Server, bodies: list[str], connections: int, seconds: int, folder: Path) -> Speed:
    """Each connection sends its next request when the last is answered."""
    wrk = shutil.which("wrk") or sys.exit("this benchmark needs wrk, which Debian and Homebrew package")
    (script := folder / "load.lua").write_text(SCRIPT)
    (lines := folder / "bodies").write_text("\n".join(bodies))
    url = f"http://127.0.0.1:{server.port}"
    report = run(wrk, "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, url, "--", lines)
    errors, rate, p99 = map(float, report.split()[-3:])
    if errors:
        sys.exit(f"some requests failed:\n{report}")
    return Speed(rate, p99)
