"""Detects a multi-process launch from environment variables and local device files.

JAX's detection would query a cloud's metadata server, and mistakes a `salloc` shell for a job.
"""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from data_pipelines.errors import UserError

MANUAL_SETUP = (
    "Give each process --coordinator=HOST:PORT, --num_processes=N and --process_id=I to train one "
    "model, or --distributed=off and a separate --workdir to train independently."
)


class Launcher(NamedTuple):
    """The environment variables that a launcher sets in each process."""

    name: str
    count_variable: str | None
    rank_variable: str
    is_mpi: bool = False  # JAX can find the coordinator through mpi4py


_LAUNCHERS = (
    Launcher("MPICH or Intel MPI", "PMI_SIZE", "PMI_RANK", is_mpi=True),
    Launcher("MVAPICH", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", is_mpi=True),
    Launcher("torchrun or a PyTorch job", "WORLD_SIZE", "RANK"),
    Launcher("a JAX job", "JAX_NUM_PROCESSES", "JAX_PROCESS_ID"),
    Launcher("a Kubeflow JAXJob", "NUM_PROCESSES", "PROCESS_ID"),
    Launcher("AWS Batch", "AWS_BATCH_JOB_NUM_NODES", "AWS_BATCH_JOB_NODE_INDEX"),
    Launcher("SkyPilot", "SKYPILOT_NUM_NODES", "SKYPILOT_NODE_RANK"),
    Launcher("Flux", "FLUX_JOB_SIZE", "FLUX_TASK_RANK"),
    Launcher("a TPU multi-slice job without libtpu", "MEGASCALE_NUM_SLICES", "MEGASCALE_SLICE_ID"),
    Launcher("PALS", None, "PALS_RANKID"),
    Launcher("PMIx", None, "PMIX_RANK"),
    Launcher("an indexed Kubernetes Job", None, "JOB_COMPLETION_INDEX"),
)


def detect_cluster(environment: Mapping[str, str]) -> dict[str, Any] | None:
    """Returns the options of `jax.distributed.initialize`, or None for a single process.

    Raises `UserError` for a multi-process launch whose coordinator JAX cannot find.
    """
    # mpirun starts its daemons with srun, so its processes inherit a misleading Slurm step.
    if "OMPI_COMM_WORLD_SIZE" in environment:
        return _detect_open_mpi(environment)
    # SLURM_NTASKS describes the allocation, and is also set in the shell of salloc or sbatch.
    task_count = _parse_integer(environment, "SLURM_STEP_NUM_TASKS")
    launches = [launcher for launcher in _LAUNCHERS if _is_multi_process(launcher, environment)]
    if task_count > 1:
        # A launcher inside each task starts more processes than Slurm knows of.
        launches = [
            launcher
            for launcher in launches
            if _parse_integer(environment, launcher.count_variable) > task_count
        ]
        if not launches:
            return {"cluster_detection_method": "slurm", "num_processes": task_count}
    elif _is_tpu_cluster(environment):
        return {}
    elif _is_kubernetes_cluster(environment):
        return {"cluster_detection_method": "k8s"}
    if not launches:
        return None
    launcher = launches[0]
    if launcher.is_mpi:
        return _select_mpi4py(launcher.name, _parse_integer(environment, launcher.count_variable))
    variable = launcher.count_variable or launcher.rank_variable
    raise UserError(
        f"This process is one of several from {launcher.name} ({variable}="
        f"{environment[variable]}), and JAX cannot find their coordinator. {MANUAL_SETUP}"
    )


def _is_multi_process(launcher: Launcher, environment: Mapping[str, str]) -> bool:
    if launcher.count_variable is None:
        return _parse_integer(environment, launcher.rank_variable) > 0
    process_count = _parse_integer(environment, launcher.count_variable)
    return process_count > 1 and launcher.rank_variable in environment


def _detect_open_mpi(environment: Mapping[str, str]) -> dict[str, Any] | None:
    process_count = _parse_integer(environment, "OMPI_COMM_WORLD_SIZE")
    if process_count <= 1:
        return None
    if "OMPI_MCA_orte_hnp_uri" in environment:  # Open MPI 5 no longer sets it
        return {"cluster_detection_method": "ompi", "num_processes": process_count}
    return _select_mpi4py("Open MPI", process_count)


def _select_mpi4py(launcher_name: str, process_count: int) -> dict[str, Any]:
    if importlib.util.find_spec("mpi4py") is None:
        raise UserError(
            f"This process is one of {process_count} from {launcher_name}, and JAX needs mpi4py "
            f"to find their coordinator: pip install mpi4py. Alternatively: {MANUAL_SETUP}"
        )
    # An mpi4py that was built for another MPI would report one process, and train independently.
    return {"cluster_detection_method": "mpi4py", "num_processes": process_count}


def _is_kubernetes_cluster(environment: Mapping[str, str]) -> bool:
    is_indexed_job = {"KUBERNETES_SERVICE_HOST", "JOB_COMPLETION_INDEX"} <= environment.keys()
    return is_indexed_job and importlib.util.find_spec("kubernetes") is not None


def _is_tpu_cluster(environment: Mapping[str, str]) -> bool:
    if importlib.util.find_spec("libtpu") is None:
        return False
    slice_count = _parse_integer(environment, "MEGASCALE_NUM_SLICES")
    if slice_count > 1 or environment.get("TPU_PROCESS_ADDRESSES_PATH"):
        return True
    if hosts := environment.get("TPU_PROCESS_ADDRESSES") or environment.get("TPU_WORKER_HOSTNAMES"):
        return "," in hosts
    return any(Path("/dev").glob("accel[0-9]*")) or any(Path("/dev/vfio").glob("[0-9]*"))


def _parse_integer(environment: Mapping[str, str], variable: str | None) -> int:
    """Returns 0 if `variable` is unset or not a number."""
    value = environment.get(variable, "") if variable else ""
    return int(value) if value.isdecimal() else 0
