"""Locks a run directory, on disk or in a bucket, and prevents overwriting another run."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from data_pipelines.errors import RowError, UserError
from relax.backends.jax.checkpoints import Checkpoints
from relax.embedders.base import Embedder
from relax.storage.json_files import read_versioned_json, write_json
from relax.storage.model_card import remove_model_card
from relax.storage.model_directory import CONFIG, save_embedder
from relax.storage.remote import RemoteDirectory, is_remote
from relax.storage.run_directory import RunDirectory
from relax.storage.spec import ModelSpec
from relax.training.manifest import validate_same_run
from relax.training.results import write_lines


def _is_run_or_empty(run: RunDirectory) -> bool:
    if run.config.exists():
        return {"model", "source_hash"} <= read_versioned_json(run.config).keys()
    return all(path.name.startswith(".") for path in run.path.glob("*"))


class Workdir:
    """Locks the directory `uri` until `stack` closes. `run` is always local; `publish` uploads it.

    Raises:
        UserError: `uri` holds files of something other than a run, or another process locks it.
    """

    def __init__(self, uri: str, stack: ExitStack) -> None:
        self._uri = uri
        self._remote: RemoteDirectory | None = None
        if is_remote(uri):
            self._remote = stack.enter_context(closing(RemoteDirectory(uri)))
            stack.enter_context(self._remote.hold_lease())
            self._remote.pull()
        self.run = RunDirectory(self._remote.local_path if self._remote else Path(uri).expanduser())
        if not _is_run_or_empty(self.run):
            raise UserError(
                f"{uri} holds files and is not a run directory. Give another --workdir."
            )
        self.run.path.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(self.run.lock).acquire(blocking=False))
        except Timeout as error:
            raise UserError(f"Another process is training in {uri}.") from error

    def validate_manifest(self, manifest: Mapping[str, Any], allow_source_change: bool) -> None:
        """Raises `UserError` unless the directory is new, or the run of `manifest` can resume."""
        run = self.run
        if not run.config.exists():
            return
        stored = read_versioned_json(run.config)
        has_checkpoints = bool(Checkpoints(run.checkpoints).list_steps())
        # A run that stopped before its first checkpoint may be overwritten.
        if has_checkpoints or run.metrics.exists() or (run.model / CONFIG).exists():
            validate_same_run(self._uri, stored, manifest, allow_source_change)
            if not has_checkpoints:
                raise UserError(
                    f"{self._uri} holds a model but no checkpoints, so its run cannot resume. "
                    "Give another --workdir, with --init_from to start from that model."
                )

    def prepare_training(
        self,
        manifest: Mapping[str, Any],
        spec: ModelSpec,
        embedder: Embedder,
        row_errors: list[RowError],
        step: int,
    ) -> None:
        """Writes the manifest and the embedder, and invalidates the results from after `step`."""
        write_json(self.run.config, manifest)
        self.run.metrics.unlink(missing_ok=True)  # it marks the run as finished
        remove_model_card(self.run)
        for stale_path in (self.run.bad_rows, self.run.findings, self.run.report):
            stale_path.unlink(missing_ok=True)
        if row_errors:
            write_lines(self.run.bad_rows, (f"{error.message}\n" for error in row_errors))
        for split in ("dev", "test"):
            self.run.get_predictions_path(split).unlink(missing_ok=True)
        Checkpoints(self.run.checkpoints).quarantine_after(step)
        save_embedder(self.run.model, spec, embedder.list_files())
        self.publish()

    def publish(self) -> None:
        """Uploads the changed files, if the directory is remote."""
        if self._remote:
            self._remote.push()
