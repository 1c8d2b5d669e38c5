"""The decision to start JAX's distributed runtime. The runtime itself is a mock."""

from types import SimpleNamespace

import jax
import pytest

from relax import UserError
from relax.runtime.cluster import Cluster

ALLOCATION = {"SLURM_NTASKS": "2", "SLURM_PROCID": "0"}
SALLOC = ALLOCATION | {"SLURM_STEP_NODELIST": "node[1-2]"}
SRUN = SALLOC | {"SLURM_STEP_NUM_TASKS": "2"}
OPEN_MPI_5 = {"OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_RANK": "1", "PMIX_RANK": "1"}
OPEN_MPI_4 = OPEN_MPI_5 | {"OMPI_MCA_orte_hnp_uri": "4096.0;tcp://127.0.0.1:1"}
MPICH = {"PMI_SIZE": "4", "PMI_RANK": "0"}
TORCHRUN = {"WORLD_SIZE": "4", "RANK": "0"}
MULTI_SLICE = {"TPU_WORKER_HOSTNAMES": "a", "MEGASCALE_NUM_SLICES": "2", "MEGASCALE_SLICE_ID": "0"}
KUBERNETES = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "JOB_COMPLETION_INDEX": "1"}


@pytest.fixture
def start_cluster(monkeypatch):
    """Returns the options of each call to `jax.distributed.initialize`."""

    def start(environment, package=None, **flags):
        calls = []
        monkeypatch.setattr(
            jax.distributed,
            "initialize",
            lambda heartbeat_timeout_seconds, **options: calls.append(options),
        )
        monkeypatch.setattr("relax.runtime.cluster.os", SimpleNamespace(environ=environment))
        monkeypatch.setattr("importlib.util.find_spec", lambda name: name == package or None)
        Cluster(**flags).start()
        return calls

    return start


@pytest.mark.parametrize(
    ("environment", "package"),
    [
        ({}, "mpi4py"),
        (ALLOCATION, None),
        (SALLOC, None),
        (SALLOC | {"SLURM_STEP_NUM_TASKS": "1"}, None),
        (SRUN | OPEN_MPI_4 | {"OMPI_COMM_WORLD_SIZE": "1"}, None),
        ({"WORLD_SIZE": "4"}, None),
        ({"WORLD_SIZE": "auto", "RANK": "0"}, None),
        ({"TPU_WORKER_HOSTNAMES": "a", "MEGASCALE_NUM_SLICES": "1"}, "libtpu"),
        ({"KUBERNETES_SERVICE_HOST": "127.0.0.1"}, "kubernetes"),
        (KUBERNETES | {"JOB_COMPLETION_INDEX": "0"}, None),
    ],
)
def test_single_process_starts_no_runtime(start_cluster, environment, package):
    assert start_cluster(environment, package) == []


@pytest.mark.parametrize(
    ("environment", "package", "method", "process_count"),
    [
        (SRUN, None, "slurm", 2),
        (SRUN | {"PMI_SIZE": "2", "PMI_RANK": "1", "PMIX_RANK": "1"}, "mpi4py", "slurm", 2),
        (OPEN_MPI_4, None, "ompi", 4),
        (SRUN | OPEN_MPI_4, None, "ompi", 4),
        (OPEN_MPI_5, "mpi4py", "mpi4py", 4),
        (MPICH, "mpi4py", "mpi4py", 4),
        (SRUN | MPICH, "mpi4py", "mpi4py", 4),
    ],
)
def test_launcher_selects_method(start_cluster, environment, package, method, process_count):
    expected = {"cluster_detection_method": method, "num_processes": process_count}
    assert start_cluster(environment, package) == [expected]


@pytest.mark.parametrize(
    "environment",
    [
        {"TPU_WORKER_HOSTNAMES": "a,b"},
        {"TPU_WORKER_HOSTNAMES": "a", "TPU_PROCESS_ADDRESSES": "a:1,a:2"},
        {"TPU_WORKER_HOSTNAMES": "a", "TPU_PROCESS_ADDRESSES_PATH": "addresses.txt"},
        MULTI_SLICE,
        MULTI_SLICE | KUBERNETES,
    ],
)
def test_tpu_cluster_uses_jax_detection(start_cluster, environment):
    assert start_cluster(environment, "libtpu") == [{}]


def test_indexed_job_uses_kubernetes_client(start_cluster):
    assert start_cluster(KUBERNETES, "kubernetes") == [{"cluster_detection_method": "k8s"}]


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        (OPEN_MPI_5, "one of 4 from Open MPI.*pip install mpi4py"),
        (MPICH, "pip install mpi4py"),
        (TORCHRUN, "WORLD_SIZE=4"),
        (SRUN | TORCHRUN, "WORLD_SIZE=4"),
        (MULTI_SLICE, "MEGASCALE_NUM_SLICES=2"),
        (KUBERNETES, "JOB_COMPLETION_INDEX=1"),
        ({"PMIX_RANK": "3"}, "PMIX_RANK=3"),
    ],
)
def test_launch_without_coordinator_is_rejected(start_cluster, environment, message):
    with pytest.raises(UserError, match=f"{message}.*--coordinator"):
        start_cluster(environment)


@pytest.mark.parametrize("environment", [SRUN, OPEN_MPI_5, TORCHRUN])
def test_distributed_off_ignores_launcher(start_cluster, environment):
    assert start_cluster(environment, distributed="off") == []


def test_flags_override_launcher(start_cluster):
    (options,) = start_cluster(TORCHRUN, coordinator="localhost:1", num_processes=4, process_id=0)
    assert options["cluster_detection_method"] == "deactivate"


def test_runtime_initialized_by_caller_is_kept(start_cluster, monkeypatch):
    monkeypatch.setattr(jax.distributed, "is_initialized", lambda: True)
    assert start_cluster(TORCHRUN) == []


def test_runtime_failure_is_user_error(monkeypatch):
    def fail(**options):
        raise RuntimeError("no headless service")

    monkeypatch.setattr(jax.distributed, "initialize", fail)
    with pytest.raises(UserError, match=r"no headless service\n.*--distributed=off"):
        Cluster(coordinator="localhost:1", num_processes=2, process_id=0).start()


def test_incomplete_flags_are_rejected():
    with pytest.raises(UserError, match="together"):
        Cluster(num_processes=2).start()
