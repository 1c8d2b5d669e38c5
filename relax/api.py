"""`relax.load` and `relax.train`. JAX is imported only when one of them is called."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from data_pipelines.io.lines import FileName
from data_pipelines.reading import ReadOptions, Source

if TYPE_CHECKING:  # quoted below, since `inspect.signature` evaluates annotations
    from relax.model import Model


def load(model: FileName) -> "Model":
    """Loads a run directory's best checkpoint, a model directory, a built-in name or a hub id.

    Raises:
        UserError: `model` names no model, or one of its files is missing or corrupt.
    """
    from relax.backends.jax.loading import load_model
    from relax.model import Model

    return Model(load_model(os.fspath(model)).predictor)


def train(
    train: Source | None = None,
    *,
    dev: Source | None = None,
    test: Source | None = None,
    config: FileName | None = None,
    workdir: FileName | None = None,
    data_dir: FileName | None = None,
    overrides: Mapping[str, Any] | None = None,
    init_from: FileName | None = None,
    teacher: FileName | None = None,
    unlabelled: Source | None = None,
    allow_source_change: bool = False,
    distributed: str = "auto",
    **read_options: Any,
) -> "Model":
    """Trains a model or resumes a run, as `relax train` does, and returns the best checkpoint.

    `overrides` maps dotted config keys to values, as in `{"epochs": 3, "head.use_filter": False}`.
    The data may be files, lists of records or DataFrames. `read_options` are the fields of
    `ReadOptions`, as in `null_label="unrelated"`.

    Raises:
        UserError: a setting or the data is invalid, or `workdir` contains a different run.
    """
    from relax.model import Model
    from relax.runtime.cluster import Cluster
    from relax.training.request import TrainingRequest

    request = TrainingRequest(
        config=config,
        files={"train": train, "dev": dev, "test": test},
        overrides=overrides or {},
        workdir=workdir,
        data_dir=data_dir,
        init_from=init_from,
        allow_source_change=allow_source_change,
        read_options=ReadOptions(**read_options),
        teacher=teacher,
        unlabelled=unlabelled,
    )
    (result,) = request.run(Cluster(distributed))
    return Model(result.predictor)
