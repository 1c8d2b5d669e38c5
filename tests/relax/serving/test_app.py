"""Scheduling and limits, with a fake service that blocks until a test releases it."""

import asyncio
import threading
from contextlib import asynccontextmanager

import httpx2
import pytest

from relax import UserError
from relax.serving.app import MAX_ACTIVE_REQUESTS, build_app
from relax.serving.batcher import Job
from relax.serving.scheduler import MAX_SLICE_COST, ItemError, Scheduler
from tests.support import PROCESS_TIMEOUT_SECONDS

USER_TEXT = "Zanzibar"


class EchoService:
    """Returns its inputs. "block" waits for `released`, and a "large" input fills a slice."""

    def __init__(self):
        self.scheduler, self.batches, self.request_count = Scheduler(), [], 0
        self.blocked, self.released = threading.Event(), threading.Event()

    def echo_items(self, items):
        self.batches.append(items)
        if any(item.endswith("block") for item in items):
            self.blocked.set()
            self.released.wait()
        if "crash" in items:
            raise KeyError(USER_TEXT)
        if "invalid" in items:
            raise UserError("invalid item")
        return items

    async def submit(self, *items):
        costs = [MAX_SLICE_COST if item.startswith("large") else 1 for item in items]
        return await self.scheduler.submit(Job(self.echo_items, (), items), costs)

    async def predict(self, request):
        self.request_count += 1
        return {"results": await self.submit(*request.inputs)}

    async def wait_until_blocked(self):
        assert await asyncio.to_thread(self.blocked.wait, PROCESS_TIMEOUT_SECONDS)


@asynccontextmanager
async def run_app(loopback_host=None):
    service = EchoService()
    app = build_app(service, loopback_host)
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost")
    async with asyncio.timeout(PROCESS_TIMEOUT_SECONDS), app.router.lifespan_context(app), client:
        try:
            yield service, app, client
        finally:
            service.released.set()


def start_request(client, *inputs):
    return asyncio.create_task(client.post("/predict", json={"inputs": inputs}))


@pytest.fixture
def anyio_backend():
    return "asyncio"


pytestmark = pytest.mark.anyio


async def test_waiting_requests_share_a_batch():
    async with run_app() as (service, _, client):
        first = start_request(client, "block")
        await service.wait_until_blocked()
        requests = [start_request(client, str(index)) for index in range(MAX_ACTIVE_REQUESTS - 1)]
        while service.request_count < MAX_ACTIVE_REQUESTS:
            await asyncio.sleep(0)
        service.released.set()
        _, *responses = await asyncio.gather(first, *requests)
    assert list(map(len, service.batches)) == [1, MAX_ACTIVE_REQUESTS - 1]
    for index, response in enumerate(responses):
        assert response.json() == {"results": [str(index)]}


async def test_request_above_the_active_limit_is_rejected(monkeypatch):
    monkeypatch.setattr("relax.serving.app.MAX_ACTIVE_REQUESTS", 1)
    async with run_app() as (service, _, client):
        first = start_request(client, "block")
        await service.wait_until_blocked()
        response = await start_request(client, "second")
        service.released.set()
        await first
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")


async def test_internal_error_affects_only_its_request():
    async with run_app() as (_, _, client):
        responses = await asyncio.gather(*(start_request(client, s) for s in ("a", "crash", "b")))
    assert [response.status_code for response in responses] == [200, 500, 200]
    assert "KeyError" in responses[1].json()["detail"]


async def test_internal_error_is_logged_without_user_text(caplog):
    async with run_app() as (_, _, client):
        await start_request(client, "crash")
    assert "KeyError" in caplog.text
    assert USER_TEXT not in caplog.text


async def test_small_request_completes_while_large_request_runs():
    async with run_app() as (service, _, client):
        large = start_request(client, "large block", "large 2")
        await service.wait_until_blocked()
        assert (await start_request(client, "small")).json() == {"results": ["small"]}
        assert not large.done()
        service.released.set()
        assert (await large).json() == {"results": ["large block", "large 2"]}


async def test_large_jobs_alternate_by_slice():
    async with run_app() as (service, _, _):
        await asyncio.gather(*(service.submit(f"large {n}1", f"large {n}2") for n in "ab"))
    assert service.batches == [["large a1"], ["large b1"], ["large a2"], ["large b2"]]


async def test_item_error_has_index_of_first_invalid_item():
    async with run_app() as (service, _, _):
        with pytest.raises(ItemError, match="invalid item") as caught:
            await service.submit("large", "a", "b", "invalid", "c", "invalid")
    assert caught.value.index == 3


async def test_cancelled_job_in_queue_does_not_run():
    async with run_app() as (service, _, _):
        running = asyncio.create_task(service.submit("block"))
        await service.wait_until_blocked()
        queued = asyncio.create_task(service.submit("cancelled"))
        await asyncio.sleep(0)
        queued.cancel()
        service.released.set()
        await asyncio.gather(running, service.submit("last"))
    assert service.batches == [["block"], ["last"]]


async def test_disconnect_drops_remaining_slices():
    messages = asyncio.Queue()
    messages.put_nowait({"type": "http.request", "body": b'{"inputs": ["large block", "large"]}'})
    scope = {"type": "http", "method": "POST", "path": "/predict", "query_string": b""}
    scope["headers"] = [(b"content-type", b"application/json")]
    async with run_app() as (service, app, _):
        request = asyncio.create_task(app(scope, messages.get, asyncio.Queue().put))
        await service.wait_until_blocked()
        messages.put_nowait({"type": "http.disconnect"})
        await request
        service.released.set()
        await service.submit("large 1", "large 2")
    assert service.batches == [["large block"], ["large 1"], ["large 2"]]


async def test_incomplete_body_times_out(monkeypatch):
    async def stall_body():
        yield b'{"inputs": ['
        await asyncio.Event().wait()

    monkeypatch.setattr("relax.serving.middleware.BODY_TIMEOUT_SECONDS", 0)
    async with run_app() as (_, _, client):
        response = await client.post("/predict", content=stall_body())
    assert response.status_code == 408
    assert "did not arrive" in response.json()["detail"]


@pytest.mark.parametrize(
    ("loopback_host", "header", "status"),
    [
        ("127.0.0.1", "localhost:8000", 200),
        ("127.0.0.1", "LOCALHOST", 200),
        ("127.0.0.1", "127.0.0.2:9000", 200),
        ("::1", "[::1]:8000", 200),
        ("::1", "[::1]", 200),
        ("my-laptop", "my-laptop:8000", 200),
        ("127.0.0.1", "example.com:8000", 403),
        ("127.0.0.1", "localhost.example.com", 403),
        ("127.0.0.1", "127.0.0.1.example.com", 403),
        (None, "example.com", 200),
    ],
)
async def test_host_header_is_checked_on_loopback_only(loopback_host, header, status):
    async with run_app(loopback_host) as (_, _, client):
        response = await client.post("/predict", json={"inputs": []}, headers={"Host": header})
    assert response.status_code == status
    assert status == 200 or header in response.json()["detail"]
