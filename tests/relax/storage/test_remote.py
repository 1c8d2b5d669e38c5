"""`gs://` directories, on an in-memory fake of the bucket's client."""

import io
import itertools
import logging
from contextlib import closing, suppress
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from fsspec import AbstractFileSystem, register_implementation

import relax
from relax import UserError
from relax.backends.jax.checkpoints import Checkpoints
from relax.storage import remote
from relax.storage.training_progress import TrainingProgress
from tests.support import FIRE, TINY

WEIGHTS = {"w": np.ones(2)}
RUN_URI = "gs://bucket/runs/tiny"


class FakeFileSystem(AbstractFileSystem):
    """Like gcsfs, it has no rename, and caches listings until this instance writes."""

    protocol = ("gs", "gcs")
    objects: ClassVar[dict[str, bytes]] = {}

    def ls(self, path, detail=True, **_):
        path = self._strip_protocol(path)
        if (listing := self.dircache.get(path)) is None:
            children = {}
            for name, content in self.objects.copy().items():
                if name.startswith(f"{path}/"):
                    child, separator, _ = name.removeprefix(f"{path}/").partition("/")
                    kind = "directory" if separator else "file"
                    children[child] = {
                        "name": f"{path}/{child}",
                        "type": kind,
                        "size": len(content),
                    }
            self.dircache[path] = listing = list(children.values())
        if not listing:
            raise FileNotFoundError(path)
        return listing if detail else [entry["name"] for entry in listing]

    def _open(self, path, mode="rb", **_):
        size = self.info(path)["size"]  # from the listing, which may be stale
        return io.BytesIO(self.objects[path][:size])

    def pipe_file(self, path, value, **_):
        self.objects[self._strip_protocol(path)] = value
        self.dircache.clear()

    def put_file(self, lpath, rpath, **_):
        self.pipe_file(rpath, Path(lpath).read_bytes())

    def rm_file(self, path):
        del self.objects[self._strip_protocol(path)]
        self.dircache.clear()


@pytest.fixture(autouse=True)
def bucket(monkeypatch):
    """The client of another process."""
    FakeFileSystem.objects.clear()
    FakeFileSystem.clear_instance_cache()
    for protocol in FakeFileSystem.protocol:
        register_implementation(protocol, FakeFileSystem, clobber=True)
    monkeypatch.setattr(remote, "LEASE_SECONDS", 0.3)
    return FakeFileSystem(use_listings_cache=False, skip_instance_cache=True)


def read_remote_files():
    with remote.open_local_copy(RUN_URI) as directory:
        paths = filter(Path.is_file, directory.rglob("*"))
        return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def save_checkpoint(directory, step):
    Checkpoints(directory / "checkpoints").save(TrainingProgress(step), WEIGHTS, WEIGHTS)


def push_until_failure(remote_directory, monkeypatch, operation_count):
    """Returns whether the push finished within `operation_count` uploads and deletions."""
    counter = itertools.count()

    def limit_calls(method):
        def call_or_fail(*arguments):
            if next(counter) >= operation_count:
                raise ConnectionError("connection lost")
            return method(*arguments)

        return call_or_fail

    with monkeypatch.context() as patch, suppress(UserError):
        for name in ("put_file", "rm_file"):
            patch.setattr(FakeFileSystem, name, limit_calls(getattr(FakeFileSystem, name)))
        remote_directory.push()
        return True
    return False


def test_default_client_reads_stale_listing(bucket):
    bucket.pipe(f"{RUN_URI}/config.json", b"{}")
    assert FakeFileSystem().cat(f"{RUN_URI}/config.json") == b"{}"
    bucket.pipe(f"{RUN_URI}/config.json", b'{"epochs": 3}')
    assert FakeFileSystem().cat(f"{RUN_URI}/config.json") == b'{"'


def test_second_read_sees_changed_and_new_files(bucket):
    bucket.pipe(f"{RUN_URI}/config.json", b"{}")
    assert read_remote_files() == {"config.json": b"{}"}
    expected = {"config.json": b'{"epochs": 3}', "checkpoints/2/position.json": b"{}"}
    bucket.pipe({f"{RUN_URI}/{name}": content for name, content in expected.items()})
    assert read_remote_files() == expected


def test_lease_taken_after_first_read_is_respected(bucket, monkeypatch):
    bucket.pipe(f"{RUN_URI}/config.json", b"{}")
    read_remote_files()
    bucket.pipe(f"{RUN_URI}/.lease", b"live")
    monkeypatch.setattr(
        remote.time, "sleep", lambda _: bucket.pipe(f"{RUN_URI}/.lease", b"renewed")
    )
    with (
        closing(remote.RemoteDirectory(RUN_URI)) as remote_directory,
        pytest.raises(UserError, match="Another process"),
        remote_directory.hold_lease(),
    ):
        pass
    assert bucket.cat(f"{RUN_URI}/.lease") == b"renewed"


@pytest.mark.parametrize("uploaded_steps", [(), (1, 2)])
def test_interrupted_push_leaves_only_complete_checkpoints(uploaded_steps, monkeypatch):
    with closing(remote.RemoteDirectory(RUN_URI)) as remote_directory:
        (remote_directory.local_path / "config.json").write_text("{}")
        for step in uploaded_steps:
            save_checkpoint(remote_directory.local_path, step)
        remote_directory.push()
        uploaded_objects = FakeFileSystem.objects.copy()
        save_checkpoint(remote_directory.local_path, 3)
        expected = read_files_by_step(remote_directory.local_path)
        with remote.open_local_copy(RUN_URI) as directory:
            expected |= read_files_by_step(directory)
        for operation_count in itertools.count():
            monkeypatch.setattr(FakeFileSystem, "objects", uploaded_objects.copy())
            is_finished = push_until_failure(remote_directory, monkeypatch, operation_count)
            with remote.open_local_copy(RUN_URI) as directory:
                actual = read_files_by_step(directory)
            assert actual.items() <= expected.items()
            assert len(actual) >= len(uploaded_steps)
            if is_finished:
                break
    assert operation_count > 10
    assert sorted(actual) == [*uploaded_steps[1:], 3]


def read_files_by_step(directory):
    return {
        step: sorted(p.name for p in (directory / f"checkpoints/{step}").rglob("*") if p.is_file())
        for step in Checkpoints(directory / "checkpoints").list_steps()
    }


def test_training_restarts_after_interrupted_first_upload(bucket, run, files, monkeypatch):
    put_file = FakeFileSystem.put_file

    def fail_on_weights(self, local_path, remote_path):
        if "/weights/" in remote_path:
            raise ConnectionError("connection lost")
        put_file(self, local_path, remote_path)

    with monkeypatch.context() as patch, pytest.raises(UserError, match="connection lost"):
        patch.setattr(FakeFileSystem, "put_file", fail_on_weights)
        relax.train(**files, workdir=RUN_URI, overrides=TINY)
    relax.train(**files, workdir=RUN_URI, overrides=TINY)
    name = "model/model.safetensors"
    assert bucket.cat(f"{RUN_URI}/{name}") == (run / name).read_bytes()


def test_push_keeps_files_of_other_writers(bucket):
    bucket.pipe({f"{RUN_URI}/config.json": b"{}", f"{RUN_URI}/notes [1].txt": b"before"})
    with closing(remote.RemoteDirectory(RUN_URI)) as remote_directory:
        remote_directory.pull()
        bucket.pipe_file(f"{RUN_URI}/notes [1].txt", b"edited")
        bucket.pipe_file(f"{RUN_URI}/new.txt", b"added")
        remote_directory.push()
    assert read_remote_files() == {
        "config.json": b"{}",
        "notes [1].txt": b"edited",
        "new.txt": b"added",
    }


def test_unsupported_protocol_is_rejected():
    with pytest.raises(UserError, match="protocol must be one of gs"):
        remote.RemoteDirectory("memory://runs/tiny")


def test_directory_of_seeds_is_downloaded(bucket):
    bucket.pipe(f"{RUN_URI}/seed-0/config.json", b"{}")
    with remote.open_local_copy(RUN_URI) as directory:
        assert (directory / "seed-0/config.json").read_bytes() == b"{}"


@pytest.fixture
def remote_run(bucket, run):
    """Uploads the finished run."""
    for path in filter(Path.is_file, run.rglob("[!.]*")):
        bucket.put_file(path, f"{RUN_URI}/{path.relative_to(run)}")
    return RUN_URI


def test_run_resumes_after_expired_lease(bucket, run, files, caplog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "relax")
    relax.train(**files, workdir=RUN_URI, overrides=TINY | {"epochs": 2})
    bucket.pipe(f"{RUN_URI}/.lease", b"from a killed process")
    relax.train(**files, workdir=RUN_URI, overrides=TINY)
    assert "Resuming from step 46" in caplog.text
    for name in ("model/model.safetensors", "predictions/test.txt", "metrics.json"):
        assert bucket.cat(f"{RUN_URI}/{name}") == (run / name).read_bytes()
    steps = {name.split("/")[4] for name in bucket.find(f"{RUN_URI}/checkpoints")}
    assert steps == {path.name for path in (run / "checkpoints").iterdir()}
    assert list(tmp_path.iterdir()) == []


def test_remote_run_loads_without_files_in_working_directory(
    remote_run, model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert relax.load(remote_run).predict(FIRE) == model.predict(FIRE)
    assert list(tmp_path.iterdir()) == []


def test_training_rejects_directory_with_active_lease(files):
    with (
        closing(remote.RemoteDirectory(RUN_URI)) as lease_holder,
        lease_holder.hold_lease(),
        pytest.raises(UserError, match="Another process"),
    ):
        relax.train(**files, workdir=RUN_URI, overrides=TINY)
    assert FakeFileSystem.objects == {}


def test_training_rejects_directory_with_unrelated_files(bucket, files):
    bucket.pipe(f"{RUN_URI}/notes.txt", b"user data")
    with pytest.raises(UserError, match="is neither a run nor a model"):
        relax.train(**files, workdir=RUN_URI, overrides=TINY)
    assert bucket.find(RUN_URI) == ["bucket/runs/tiny/notes.txt"]
