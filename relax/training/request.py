"""The arguments of a training run, which both the command line and `relax.train` build."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipelines.errors import UserError
from data_pipelines.io.lines import FileName
from data_pipelines.reading import ReadOptions, Source
from relax.config import load_settings
from relax.runtime.cluster import Cluster
from relax.runtime.loggers import preserve_root_logger, suppress_info_logs
from relax.settings import Settings

if TYPE_CHECKING:
    from relax.backends.jax.loading import LoadedModel
    from relax.training.pipeline import TrainingResult
    from relax.training.preparation import PreparedRun

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingRequest:
    """Imports JAX only when it must, so that invalid settings are reported without delay."""

    config: FileName | None = None
    files: Mapping[str, Source | None] = field(default_factory=dict)  # by split
    overrides: Mapping[str, Any] = field(default_factory=dict)
    workdir: FileName | None = None
    data_dir: FileName | None = None
    init_from: FileName | None = None
    allow_source_change: bool = False
    seeds: Sequence[int] = ()  # these replace the config's seed; each has a run subdirectory
    read_options: ReadOptions = field(default_factory=ReadOptions)
    teacher: FileName | None = None
    unlabelled: Source | None = None

    @cached_property
    def settings(self) -> Settings:
        """The config with all overrides applied. Raises `UserError` if it is invalid."""
        default_config = "custom" if self.files.get("train") is not None else None
        config = os.fspath(self.config) if self.config else default_config
        return load_settings(config, self._all_overrides)

    @property
    def run_uri(self) -> str:
        """The run directory: a path or a bucket URI."""
        name = os.fspath(self.settings.data.train or self.config or "custom").removesuffix(".gz")
        return os.fspath(self.workdir or Path("runs", Path(name).absolute().stem))

    @property
    def seeds_by_uri(self) -> dict[str, int]:
        """The seed of each run directory."""
        if self.seeds and "seed" in self.overrides:
            raise UserError(
                f"Give --seeds={','.join(map(str, self.seeds))} or "
                f"--config.seed={self.overrides['seed']}, not both."
            )
        seeds_by_uri = {f"{self.run_uri.rstrip('/')}/seed-{seed}": seed for seed in self.seeds}
        return seeds_by_uri or {self.run_uri: self.settings.seed}

    def prepare(self) -> PreparedRun:
        """Fetches the data and the encoder. Raises `UserError` if they or a setting are invalid."""
        settings = self.settings  # validated before the slow imports
        if self.unlabelled is not None and not self.teacher:
            raise UserError("--unlabelled needs --teacher=MODEL, to label it.")
        from relax.training.corpus import DataSources
        from relax.training.preparation import prepare_run

        data_dir = self.data_dir or os.environ.get("RELAX_DATA_DIR")
        in_memory = {
            split: data
            for split, data in self.files.items()
            if data is not None and not isinstance(data, str | os.PathLike)
        }
        sources = DataSources(
            data_dir=Path(data_dir).expanduser() if data_dir else None,
            sources=in_memory,
            read_options=self.read_options,
            teacher=_load_optional_model(self.teacher),
            unlabelled=self.unlabelled,
        )
        return prepare_run(settings, sources, self._initial_model, self._all_overrides)

    def run(self, cluster: Cluster) -> list["TrainingResult"]:
        """Trains or resumes a run for each seed, and returns the results in that order.

        Raises:
            UserError: an input is invalid, memory is exhausted, or another host has failed.
            KeyboardInterrupt: a signal stopped training, after a checkpoint.
        """
        import jax

        from relax.runtime.compilation_cache import use_compilation_cache
        from relax.runtime.distributed import connect_hosts, is_primary_host

        cluster.start()  # before a model is loaded, which initializes JAX's backend
        try:
            with (
                use_compilation_cache(),
                preserve_root_logger(),
                suppress_info_logs(() if is_primary_host() else ("relax", "data_pipelines")),
            ):
                connect_hosts()
                return self._train_seeds()
        except UserError:
            raise
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            cause = str(error).splitlines()[0][:300] if str(error) else ""
            if "RESOURCE_EXHAUSTED" in cause:
                raise UserError(
                    f"{cause}\nRaise --config.accumulation to use less memory."
                ) from error
            if jax.process_count() == 1:
                raise
            raise UserError(
                f"Host {jax.process_index()} cannot continue, most likely because another host has "
                f"stopped: {cause}\nThe last checkpoint is intact. To resume, run the same command "
                "on every host."
            ) from error

    def _train_seeds(self) -> list["TrainingResult"]:
        seeds_by_uri = self.seeds_by_uri
        run = self.prepare()
        from relax.training.pipeline import complete_run

        results = []
        for uri, seed in seeds_by_uri.items():
            if self.seeds:
                log.info("Seed %d, in %s", seed, uri)
            results.append(complete_run(run.replace_seed(seed), uri, self.allow_source_change))
        return results

    @cached_property
    def _all_overrides(self) -> dict[str, Any]:
        """In rising precedence: the embedder and head of `init_from`, `overrides` and `files`."""
        inherited = {}
        if self._initial_model:
            from relax.training.warm_start import get_model_overrides

            inherited = get_model_overrides(self._initial_model)
            if "embedder.name" in self.overrides:
                del inherited["embedder.revision"]
        paths = {
            f"data.{split}": os.fspath(file)
            for split, file in self.files.items()
            if isinstance(file, str | os.PathLike) and file
        }
        return {**inherited, **self.overrides, **paths}

    @cached_property
    def _initial_model(self) -> LoadedModel | None:
        return _load_optional_model(self.init_from)


def _load_optional_model(name: FileName | None) -> LoadedModel | None:
    if name is None:
        return None
    from relax.backends.jax.loading import load_model

    return load_model(os.fspath(name))
