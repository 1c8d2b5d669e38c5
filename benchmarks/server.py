"""The server under many clients, beside `model.predict` on the same sentences.

    python -m benchmarks.server MODEL FILE [--requests=10000] [--clients=32]

Each request holds one of FILE's pairs, and each client sends its next request when it has a
response. The clients share the processor with the server. Finally, a single client runs
concurrently with one large request.
"""

import argparse
import asyncio
import json
import re
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

import relax
from benchmarks.timing import describe_processor, measure_second_call, run_server
from data_pipelines.reading import read_records
from relax.runtime.allocator import reuse_freed_memory

_ROUND_COUNT = 5  # resident memory is sampled after each round
_SINGLE_CLIENT_REQUEST_COUNT = 50
_LARGE_REQUEST_SENTENCE_COUNT = 500


class Response(NamedTuple):
    status: int
    latency_seconds: float


def build_request(path: bytes, body: bytes) -> bytes:
    """Returns an HTTP POST request with a JSON body."""
    return (
        b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Content-Length: %d\r\n\r\n%s" % (path, len(body), body)
    )


async def send_requests(port: int, bodies: list[bytes], client_count: int) -> list[Response]:
    """Posts `bodies` to /predict from `client_count` connections, and returns the responses.

    It uses raw streams, since an HTTP library would take much of the CPU time from the server.
    """
    pending_bodies = iter(bodies)
    responses: list[Response] = []

    async def run_client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in pending_bodies:
            start_time = time.perf_counter()
            writer.write(build_request(b"/predict", body))
            header = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", header)[0]))
            responses.append(Response(int(header.split()[1]), time.perf_counter() - start_time))
        writer.close()

    await asyncio.gather(*(run_client() for _ in range(client_count)))
    return responses


async def send_during_extraction(port: int, bodies: list[bytes], text: str) -> list[Response]:
    """Returns a single client's responses while the server extracts from `text` for another."""
    _, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(build_request(b"/extract", json.dumps({"inputs": [text]}).encode()))
    await writer.drain()
    responses = await send_requests(port, bodies, client_count=1)
    writer.close()
    return responses


def read_resident_megabytes(pid: int) -> float:
    """Returns the resident memory of process `pid`. It needs Linux."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1000


def format_latency(responses: list[Response], percentile: float) -> str:
    """Returns a percentile of the latencies of `responses`, in milliseconds."""
    latencies = [response.latency_seconds for response in responses]
    return f"{1000 * np.percentile(latencies, percentile):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=32)
    flags = parser.parse_args()

    reuse_freed_memory()
    round_size = flags.requests // _ROUND_COUNT
    records = [record.to_json() for record in islice(read_records(flags.file), round_size)]
    model = relax.load(flags.model)
    direct_rate = len(records) / measure_second_call(lambda: model.predict(records))
    bodies = [json.dumps({"inputs": [record]}).encode() for record in records]
    round_bodies = list(islice(cycle(bodies), round_size))
    single_bodies = bodies[:_SINGLE_CLIENT_REQUEST_COUNT]
    large_text = " ".join(record["text"] for record in records[:_LARGE_REQUEST_SENTENCE_COUNT])
    responses: list[Response] = []
    resident_sizes, total_seconds = [], 0.0
    start_time = time.perf_counter()
    with run_server(flags.model) as (port, pid):
        startup_seconds = time.perf_counter() - start_time
        single_responses = asyncio.run(send_requests(port, single_bodies, client_count=1))
        for _ in range(_ROUND_COUNT):
            start_time = time.perf_counter()
            responses += asyncio.run(send_requests(port, round_bodies, flags.clients))
            total_seconds += time.perf_counter() - start_time
            resident_sizes.append(f"{read_resident_megabytes(pid):.0f}")
        contended_responses = asyncio.run(send_during_extraction(port, single_bodies, large_text))
    server_rate = len(responses) / total_seconds
    print(
        f"{describe_processor()}. Ready after {startup_seconds:.0f} s.\n"
        f"Pairs a second: predict {direct_rate:.1f}, "
        f"the server {server_rate:.1f} ({server_rate / direct_rate:.0%})\n"
        f"Statuses: {dict(Counter(response.status for response in responses))}\n"
        f"Milliseconds: median {format_latency(responses, 50)}, "
        f"99th percentile {format_latency(responses, 99)}, "
        f"median for a single client {format_latency(single_responses, 50)}\n"
        f"Milliseconds during a large request: median {format_latency(contended_responses, 50)}, "
        f"maximum {format_latency(contended_responses, 100)}\n"
        f"Resident MB after each of {_ROUND_COUNT} rounds: {', '.join(resident_sizes)}"
    )


if __name__ == "__main__":
    main()
