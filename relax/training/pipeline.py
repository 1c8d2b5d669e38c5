"""Completes a prepared run: resumes, trains, evaluates and writes results. Every host runs it."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import jax

from data_pipelines.batching.loader import BlockLoader
from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.errors import UserError
from data_pipelines.filesystem.hashing import hash_values
from relax.backends.jax.backend import JaxBackend
from relax.backends.jax.checkpoints import Checkpoints
from relax.evaluation.scorer import Score
from relax.inference.predictor import Predictor
from relax.models.network import get_param_shapes
from relax.reporting.card import render_model_card
from relax.reporting.error_analysis import analyze_errors
from relax.runtime.distributed import is_primary_host, is_set_on_any_host, run_on_primary_host
from relax.storage.json_files import write_json
from relax.storage.model_directory import ModelWeights, save_model
from relax.storage.parameters import Params
from relax.storage.training_progress import TrainingProgress
from relax.training.checkpoint_writer import CheckpointWriter, split_checkpoint_items
from relax.training.cross_validation import cross_validate
from relax.training.manifest import hash_manifest
from relax.training.preparation import PreparedRun
from relax.training.results import read_results, write_results
from relax.training.step import TrainState, create_train_state
from relax.training.train_program import TrainProgram
from relax.training.trainer import Trainer, TrainingInterrupted
from relax.training.validation import EvaluationResult, evaluate_split
from relax.training.warm_start import build_initial_params
from relax.training.workdir import Workdir

log = logging.getLogger(__name__)


class TrainingResult(NamedTuple):
    scores: dict[str, Score]  # for dev, and for test if it is scored
    predictor: Predictor
    fold_count: int  # 0 unless the dev score is cross-validated


def complete_run(run: PreparedRun, uri: str, allow_source_change: bool) -> TrainingResult:
    """Trains in the run directory `uri`, resumes there, or only reads a finished run's scores.

    Raises:
        UserError: the hosts differ, or `uri` is locked or holds another run.
        KeyboardInterrupt: a signal stopped training, after a checkpoint.
    """
    _validate_hosts(run.manifest)
    settings, program = run.settings, TrainProgram(run.network, run.settings, run.train)
    with ExitStack() as stack:
        pipeline = _Pipeline(run, program, cache(partial(Workdir, uri, stack)))
        latest = run_on_primary_host(partial(pipeline.restore_latest, allow_source_change))
        progress, items = latest or (TrainingProgress(), {})
        scores = None
        if not progress.is_finished(settings.epochs, settings.patience):
            pipeline.train(progress, items)
        elif scores := run_on_primary_host(pipeline.read_scores):
            log.info("The run in %s is finished. Raise epochs and patience to continue it.", uri)
        weights = run_on_primary_host(pipeline.restore_best)
        backend = JaxBackend(run.embedder, run.network, weights.params)
        predictor = Predictor(run.spec.label_set, backend, weights.calibration)
        if not scores:
            results = pipeline.evaluate(weights.params)
            run_on_primary_host(partial(pipeline.write_outputs, weights, predictor, results))
            scores = {name: result.score for name, result in results.items()}
        return TrainingResult(scores, predictor, run.fold_count)


def _validate_hosts(manifest: Mapping[str, Any]) -> None:
    # Data paths and library versions may differ between hosts.
    config = manifest["config"] | {"data": None}
    digest = hash_values({**manifest, "config": config, "versions": None})
    if is_set_on_any_host(run_on_primary_host(lambda: digest) != digest):
        raise UserError("The hosts differ in their settings, data, encoder, code or devices.")


@dataclass(frozen=True)
class _Pipeline:
    """The stages of `complete_run`. Only the primary host may call `get_workdir`."""

    run: PreparedRun
    program: TrainProgram
    get_workdir: Callable[[], Workdir]

    def restore_latest(
        self, allow_source_change: bool
    ) -> tuple[TrainingProgress, dict[str, Any]] | None:
        """Validates the run directory, and returns its latest checkpoint if it has one."""
        self.get_workdir().validate_manifest(self.run.manifest, allow_source_change)
        create_state = partial(create_train_state, settings=self.run.settings)
        shapes = jax.eval_shape(create_state, get_param_shapes(self.run.network))
        return self._get_checkpoints().restore_latest(**split_checkpoint_items(shapes))

    def restore_best(self) -> ModelWeights:
        """Returns the weights and the calibration of the best epoch."""
        return self._get_checkpoints().restore_best(get_param_shapes(self.run.network))

    def read_scores(self) -> dict[str, Score] | None:
        """Returns the stored scores of a finished run, or None if a result file is missing."""
        # A missing report justifies scoring again, but not training the folds again.
        is_cheap = not self.run.fold_count or self._get_folds_directory().exists()
        needs_report = self.run.settings.report and is_cheap
        return read_results(self.get_workdir().run, self.run.scored_splits, needs_report)

    def train(self, progress: TrainingProgress, items: dict[str, Any]) -> None:
        """Trains the folds, if any, and the final model. `items` is empty for a new run."""
        run = self.run
        if items:
            log.info("Resuming from step %d", progress.step)
            state = TrainState(**items["state"], average=items["weights"])
        else:
            state = self._create_state(run.corpus.statistics)
        run_on_primary_host(
            lambda: self.get_workdir().prepare_training(
                run.manifest, run.spec, run.embedder, run.corpus.row_errors, progress.step
            )
        )
        for split in filter(None, (run.held_out.get("dev"), run.train)):
            split.fill_cache()
        if run.fold_count:
            calibration = self._cross_validation.calibration
            log.info("Training the final model on all the data")

        def validate_epoch(params: Params) -> dict[str, Any]:
            if run.fold_count:
                return calibration._asdict()
            result = evaluate_split(run.network, params, run.held_out["dev"])
            return {"dev": result.score.metrics(), **result.calibration._asdict()}

        workdir = self.get_workdir() if is_primary_host() else None
        with closing(CheckpointWriter(workdir, run.settings.checkpoint_seconds)) as writer:
            trainer = Trainer(self.program, state, progress, writer)
            try:
                trainer.train(run.train.load_examples, validate_epoch, self._log_epoch)
            except TrainingInterrupted:
                log.info("Saved step %d. The same command resumes there.", trainer.progress.step)
                raise KeyboardInterrupt from None

    def evaluate(self, params: Params) -> dict[str, EvaluationResult]:
        """Returns the result of each scored split."""
        results = {"dev": self._cross_validation} if self.run.fold_count else {}
        for name, split in self.run.held_out.items():
            if name == "test":
                split.fill_cache()
            results[name] = evaluate_split(self.run.network, params, split)
        return results

    def write_outputs(
        self, weights: ModelWeights, predictor: Predictor, results: dict[str, EvaluationResult]
    ) -> None:
        """Writes the model, the predictions, the metrics and the report, and publishes them."""
        run, workdir = self.run, self.get_workdir()
        save_model(workdir.run.model, run.spec, weights)
        render_card = partial(render_model_card, run.spec, run.manifest, run.train.pair_count)
        details = {name: {"texts_in_train": n} for name, n in run.corpus.texts_in_train.items()}
        details |= {"dev": {"folds": run.fold_count}} if run.fold_count else {}
        write_results(workdir.run, results, details, render_card)
        workdir.publish()
        if run.settings.report:
            from relax.reporting.report import write_report  # Matplotlib is slow to import

            name = "test" if "test" in results else "dev"
            records, result = run.scored_splits[name].iterate_records(), results[name]
            analysis = analyze_errors(predictor, records, result.predictions, result.scores)
            write_json(workdir.run.findings, analysis)
            write_report(workdir.run, workdir.run.report)
            workdir.publish()

    @cached_property
    def _cross_validation(self) -> EvaluationResult:
        def train_fold(statistics: CorpusStatistics, load_blocks: BlockLoader) -> Params:
            state = self._create_state(statistics)
            trainer = Trainer(self.program, state, TrainingProgress(), CheckpointWriter(None, 0))
            trainer.train(load_blocks)
            return trainer.averaged_params

        run = self.run
        try:
            return cross_validate(run.network, run.train, train_fold, self._get_folds_directory)
        except TrainingInterrupted:
            log.info("Saved the finished folds. The same command resumes there.")
            raise KeyboardInterrupt from None

    def _create_state(self, statistics: CorpusStatistics) -> TrainState:
        run = self.run
        params = build_initial_params(
            run.network, run.embedder, run.train, statistics, run.settings.seed, run.initial_model
        )
        return create_train_state(params, run.settings)

    def _log_epoch(self, progress: TrainingProgress, seconds: float) -> None:
        epoch, dev_summary = progress.epochs[-1], ""
        if "dev" in epoch:
            dev_summary = f", dev macro F1 {epoch['dev']['macro_f1']:.2f}"
            dev_summary += " (best)" * (progress.best_epoch is epoch)
        log.info(
            "Epoch %d of %d: loss %.3f%s, %.0f s",
            *(len(progress.epochs), self.run.settings.epochs, epoch["loss"], dev_summary, seconds),
        )

    def _get_checkpoints(self) -> Checkpoints:
        return Checkpoints(self.get_workdir().run.checkpoints)

    def _get_folds_directory(self) -> Path:
        return self.get_workdir().run.get_folds_directory(hash_manifest(self.run.manifest))
