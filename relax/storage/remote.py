"""A directory in a bucket, accessed through a local copy."""

import re
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath, PurePosixPath

from data_pipelines.errors import UserError
from relax.storage.training_progress import PROGRESS_FILE

LEASE_SECONDS = 10.0
_LEASE = ".lease"
_PROTOCOLS = ("gs", "s3", "az", "hf")
# Each declares other files complete: a checkpoint, a model, a finished run.
_COMMIT_FILES = (f"checkpoints/*/{PROGRESS_FILE}", "model/config.json", "metrics.json")


def is_remote(uri: str) -> bool:
    """Returns whether `uri` has a protocol, and so is not a local path."""
    return "://" in uri


@contextmanager
def open_local_copy(uri: str) -> Iterator[Path]:
    """Yields a local directory as it is, or a temporary copy of a remote one."""
    if not is_remote(uri):
        yield Path(uri).expanduser()
        return
    with closing(RemoteDirectory(uri)) as directory:
        directory.pull()
        yield directory.local_path


def _is_mirrored(name: PurePath) -> bool:
    """Locks and temporary files start with a dot, and are not copied."""
    return not any(part.startswith(".") for part in name.parts)


def _get_upload_rank(name: str) -> int:
    """config.json, which identifies the directory as a run, is first. Commit files are last."""
    patterns = enumerate(_COMMIT_FILES, 2)
    default_rank = 0 if name == "config.json" else 1
    return next((rank for rank, glob in patterns if PurePath(name).full_match(glob)), default_rank)


class RemoteDirectory:
    """Mirrors `uri` in `local_path`. Methods raise `UserError` if the bucket is unusable."""

    def __init__(self, uri: str) -> None:
        from fsspec.core import url_to_fs

        self._uri = uri
        protocol = uri.partition("://")[0]
        with self._translate_errors():
            if protocol not in _PROTOCOLS:
                raise ValueError(f"its protocol must be one of {', '.join(_PROTOCOLS)}.")
            # A zonal GCS bucket keeps an object appendable unless it is finalized.
            options = {"finalize_on_close": True} if protocol == "gs" else {}
            # Cached listings never expire by default, and would hide other processes' writes.
            self._filesystem, root = url_to_fs(uri, use_listings_cache=False, **options)
        self._root = root.rstrip("/")
        self.local_path = Path(tempfile.mkdtemp(prefix="relax-"))
        self._synced_signatures: dict[str, tuple[int, int]] = {}
        self._lease_token: bytes | None = None

    def close(self) -> None:
        """Deletes the local copy."""
        shutil.rmtree(self.local_path, ignore_errors=True)

    def pull(self) -> None:
        """Downloads all files but the hidden ones."""
        with self._translate_errors():
            if paths := self._list_remote_files():
                local_paths = [str(self.local_path / name) for name in paths]
                self._filesystem.get(list(paths.values()), local_paths)
        self._synced_signatures = self._get_signatures()

    def push(self) -> None:
        """Uploads changes, then deletes removed files, so an interruption leaves a valid run."""
        signatures = self._get_signatures()
        changed = [n for n in signatures if signatures[n] != self._synced_signatures.get(n)]
        removed = self._synced_signatures.keys() - signatures.keys()
        with self._translate_errors():
            if self._lease_token and not self._read_lease().startswith(self._lease_token):
                raise UserError(f"Another process has taken over {self._uri}.")
            for name in sorted(changed, key=_get_upload_rank):
                self._filesystem.put_file(str(self.local_path / name), f"{self._root}/{name}")
            for name in sorted(removed, key=_get_upload_rank, reverse=True):
                with suppress(FileNotFoundError):
                    self._filesystem.rm_file(f"{self._root}/{name}")
        self._synced_signatures = signatures

    @contextmanager
    def hold_lease(self) -> Iterator[None]:
        """Excludes other writers for the block. Raises `UserError` if one has the lease.

        A bucket has no locks, so the holder rewrites a lease file every `LEASE_SECONDS`. A lease
        that is unchanged for three periods has expired.
        """
        lease_path = f"{self._root}/{_LEASE}"
        token = uuid.uuid4().hex.encode()
        released = threading.Event()

        def renew_lease() -> None:
            while not released.wait(LEASE_SECONDS):
                with suppress(Exception):  # the next push reports an unreachable bucket
                    if self._read_lease().startswith(token):
                        self._filesystem.pipe_file(lease_path, token + str(time.time()).encode())

        with self._translate_errors():
            self._list_remote_files()  # writes no lease into an unrelated directory
            if previous_lease := self._read_lease():
                time.sleep(3 * LEASE_SECONDS)
            if not previous_lease or self._read_lease() in (previous_lease, b""):
                self._filesystem.pipe_file(lease_path, token)
                time.sleep(LEASE_SECONDS / 5)  # in a race, the last writer wins
            if self._read_lease() != token:
                raise UserError(f"Another process is training in {self._uri}.")
        self._lease_token = token
        renewal_thread = threading.Thread(target=renew_lease, daemon=True)
        renewal_thread.start()
        try:
            yield
        finally:
            released.set()
            renewal_thread.join()
            with self._translate_errors():
                if self._read_lease().startswith(token):
                    self._filesystem.rm_file(lease_path)

    def _read_lease(self) -> bytes:
        try:
            return bytes(self._filesystem.cat_file(f"{self._root}/{_LEASE}"))
        except FileNotFoundError:
            return b""

    def _list_remote_files(self) -> dict[str, str]:
        """Returns remote paths by relative name. Rejects a directory that is no run or model."""
        paths = {
            str(name): path
            for path in self._filesystem.find(self._root)
            if not path.endswith("/")  # a placeholder object for a directory
            and _is_mirrored(name := PurePosixPath(path).relative_to(self._root))
        }
        if paths and not any(re.fullmatch(r"(seed-\d+/)?config\.json", name) for name in paths):
            raise UserError(f"{self._uri} is not empty, and is neither a run nor a model.")
        return paths

    def _get_signatures(self) -> dict[str, tuple[int, int]]:
        """Returns the size and modification time of each mirrored local file."""
        paths = filter(Path.is_file, self.local_path.rglob("*"))
        names = (path.relative_to(self.local_path) for path in paths)
        stats = {str(name): (self.local_path / name).stat() for name in names if _is_mirrored(name)}
        return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # the fsspec clients share no exception type
            raise UserError(f"Cannot use {self._uri}: {error}") from error
