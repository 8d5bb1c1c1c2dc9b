"""Five minutes of requests at twice the rate that `hedgerow serve` can answer.

Arguments after DATA go to the server. Memory is read from /proc, so this needs Linux.
"""

import asyncio
import itertools
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import data_folder, hedgerow, print_table, programs
from load import Server, measure, request_bodies, serving

MINUTES, TICK = 5, 0.01
# More than the server's queue holds.
CONNECTIONS = 900
HEAD = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: "

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def exchange(connection: Connection, request: bytes) -> str:
    """What came of one request."""
    reader, writer = connection
    try:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
    except (OSError, EOFError):
        return "failed"
    if head.startswith(b"HTTP/1.1 200") and body.startswith(b'[{"label"'):
        return "answered"
    return "refused" if head.startswith(b"HTTP/1.1 503") and b"retry-after" in head else "failed"


def resident_mib(server: Server) -> str:
    status = Path(f"/proc/{server.pid}/status").read_text()
    kib = int(re.findall(r"VmRSS:\s*(\d+)", status)[0])
    return f"{kib / 1024:.1f}"


async def flood(server: Server, bodies: list[str], rate: float) -> None:
    """Requests go out by the clock, whether or not earlier ones have been answered."""
    requests = itertools.cycle([f"{HEAD}{len(body)}\r\n\r\n{body}".encode() for body in bodies])
    idle = asyncio.Queue[Connection]()
    for _ in range(CONNECTIONS):
        idle.put_nowait(await asyncio.open_connection("127.0.0.1", server.port))
    counts, rows = Counter[str](), list[list[object]]()

    async def send() -> None:
        connection = await idle.get()
        outcome = await exchange(connection, next(requests))
        counts[outcome] += 1
        idle.put_nowait(connection)

    def report(moment: str) -> None:
        figures = [f"{counts[name]:,}" for name in ("sent", "answered", "refused", "failed")]
        rows.append([moment, *figures, resident_mib(server)])

    report("Before")
    elapsed = 0.0
    async with asyncio.TaskGroup() as tasks:
        for minute in range(1, MINUTES + 1):
            while elapsed < 60 * minute:
                start = time.monotonic()
                await asyncio.sleep(TICK)
                # Time for which this process was suspended is not made up in one burst.
                elapsed += min(time.monotonic() - start, 10 * TICK)
                while counts["sent"] < rate * elapsed:
                    counts["sent"] += 1
                    tasks.create_task(send())
            report(f"Minute {minute}")
    report("Drained")
    print_table([f"{rate:,.0f} requests a second", "Sent", "Answered", "Refused", "Failed", "MiB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        data, model = data_folder() / "text/banking77", Path(scratch) / "model"
        hedgerow("train", data / "train.csv", "-o", model)
        texts = request_bodies(data / "test.csv")
        with serving(programs() / "hedgerow", "serve", model, *sys.argv[2:]) as running:
            capacity = measure(running, texts, 128, 5, Path(scratch)).requests_a_second
            asyncio.run(flood(running, texts, 2 * capacity))
