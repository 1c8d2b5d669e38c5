"""`relax train`."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING

from data_pipelines.errors import UserError
from data_pipelines.io.json_output import encode_json
from relax.cli.commands.compare import print_comparison
from relax.cli.commands.score import print_score
from relax.cli.flags import add_read_flags, build_read_options, parse_path
from relax.runtime.allocator import reuse_freed_memory

if TYPE_CHECKING:
    from relax.evaluation.scorer import Score
    from relax.training.request import TrainingRequest

SUMMARY = "train a model, or resume a run"

_OVERRIDE_PREFIX = "--config."


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`, except those that `split_overrides` parses."""
    parser.epilog = "--config.KEY=VALUE overrides one setting, as in --config.seed=1."
    add_flag = parser.add_argument
    add_flag(
        "--config",
        type=parse_path,
        metavar="NAME|FILE",
        help="a built-in config, such as demo, or a config file",
    )
    for name, description in {
        "--train": "the training set, in any supported format",
        "--dev": "the dev set, which selects the checkpoint (default: split from --train)",
        "--test": "the test set, which is scored once after training",
        "--unlabelled": "additional pairs for --teacher to label",
    }.items():
        add_flag(name, type=parse_path, metavar="FILE", help=description)
    add_flag("--workdir", metavar="DIR", help="the run directory (default: runs/NAME)")
    add_flag("--data_dir", metavar="DIR", help="read a built-in data set from this directory")
    add_flag(
        "--seeds", type=_parse_seeds, default=(), metavar="0,1,2", help="train one run per seed"
    )
    add_flag("--init_from", metavar="MODEL", help="initialize the weights from this model")
    add_flag("--teacher", metavar="MODEL", help="distill this model's label probabilities")
    for name, description in {
        "--allow_source_change": "resume even if relax's source code has changed",
        "--print_config": "print the settings as JSON, and exit",
        "--prepare_only": "download and validate the data and the encoder, and exit",
    }.items():
        add_flag(name, action="store_true", help=description)

    add_flag = parser.add_argument_group("multi-host training").add_argument
    add_flag(
        "--distributed",
        choices=("auto", "off"),
        default="auto",
        help="auto detects a TPU pod or a Slurm job (default: %(default)s)",
    )
    add_flag("--coordinator", metavar="HOST:PORT", help="process 0's address, on other clusters")
    add_flag("--num_processes", type=int, metavar="N", help="the total number of processes")
    add_flag("--process_id", type=int, metavar="I", help="the index of this process, from 0")
    add_read_flags(parser, with_split=False)


def split_overrides(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Returns the `--config.KEY=VALUE` values by key, and the other arguments.

    Raises:
        UserError: such a flag has no value.
    """
    overrides, other_arguments = {}, []
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith(_OVERRIDE_PREFIX):
            other_arguments.append(argument)
            continue
        key, separator, value = argument.removeprefix(_OVERRIDE_PREFIX).partition("=")
        overrides[key] = value if separator else next(remaining, "--")
        if not separator and overrides[key].startswith("--"):
            raise UserError(f"{argument} requires a value, as in {argument}=VALUE.")
    return overrides, other_arguments


def _parse_seeds(text: str) -> list[int]:
    seeds = [seed.strip() for seed in text.split(",")]
    if not all(seed.isdecimal() and int(seed) < 2**32 for seed in seeds):
        raise ArgumentTypeError(f"expected integers from 0 to 2**32 - 1, as in 0,1,2, not {text!r}")
    return [int(seed) for seed in seeds]


def run_command(flags: Namespace) -> None:
    """Trains and prints the scores, unless `--print_config` or `--prepare_only` is set."""
    from relax.training.request import TrainingRequest

    request = TrainingRequest(
        config=flags.config,
        files={"train": flags.train, "dev": flags.dev, "test": flags.test},
        overrides=flags.overrides,
        workdir=flags.workdir,
        data_dir=flags.data_dir,
        init_from=flags.init_from,
        allow_source_change=flags.allow_source_change,
        seeds=flags.seeds,
        read_options=build_read_options(flags),
        teacher=flags.teacher,
        unlabelled=flags.unlabelled,
    )
    if flags.print_config:
        print(encode_json(asdict(request.settings), ensure_ascii=True, indent=2))
    elif flags.prepare_only:
        request.prepare()
        print("The data and the encoder are on disk. This run now needs no network.")
    else:
        _run_training(request, flags)


def _run_training(request: TrainingRequest, flags: Namespace) -> None:
    from relax.runtime.cluster import Cluster

    cluster = Cluster(flags.distributed, flags.coordinator, flags.num_processes, flags.process_id)
    reuse_freed_memory()
    with _redirect_stdout_to_stderr():
        results = request.run(cluster)
    from relax.runtime.distributed import is_primary_host

    if not is_primary_host():
        return
    if flags.seeds:
        print_comparison(list(request.seeds_by_uri))
    else:
        _print_scores(results[0].scores, results[0].fold_count)


@contextmanager
def _redirect_stdout_to_stderr() -> Iterator[None]:
    """Redirects the file descriptor, since Gloo's C++ code logs its connections to it."""
    stdout_descriptor = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout_descriptor, 1)
        os.close(stdout_descriptor)


def _print_scores(scores: Mapping[str, Score], fold_count: int) -> None:
    dev_score = scores["dev"]
    if "test" in scores:
        method = "used for checkpoint selection"
        if fold_count:
            method = f"cross-validated in {fold_count} folds"
        low, high = dev_score.intervals["macro_f1"]
        print(f"Dev macro F1: {dev_score.metrics()['macro_f1']:.2f}")
        print(f"95% interval {low:.1f} to {high:.1f}; {method}\n\nOn the test set:")
    elif fold_count:
        print(
            f"Cross-validated by document in {fold_count} folds. "
            "The final model is trained on all folds:"
        )
    else:
        print("On the dev set, which also selected the checkpoint, so expect less on new data:")
    print_score(scores.get("test", dev_score))
