"""Starts JAX's distributed runtime, if this process is one of several."""

import os
from dataclasses import dataclass
from typing import Any

from data_pipelines.errors import UserError
from relax.runtime.launchers import MANUAL_SETUP, detect_cluster

_HEARTBEAT_TIMEOUT_SECONDS = 20  # after which a host counts as failed, and the others exit


@dataclass(frozen=True)
class Cluster:
    """`distributed` is `auto` or `off`. The other fields describe a cluster explicitly."""

    distributed: str = "auto"
    coordinator: str | None = None
    num_processes: int | None = None
    process_id: int | None = None

    def start(self) -> None:
        """Initializes the runtime, unless there is one process or the caller has initialized it.

        Raises:
            UserError: the fields are inconsistent, or the runtime fails to start.
        """
        import jax

        from relax.runtime.jax_config import override_jax_config

        if jax.distributed.is_initialized() or (options := self._resolve_options()) is None:
            return
        try:
            with override_jax_config(jax_enable_preemption_service=False):  # it intercepts SIGTERM
                jax.distributed.initialize(
                    **options, heartbeat_timeout_seconds=_HEARTBEAT_TIMEOUT_SECONDS
                )
        except (RuntimeError, ValueError) as error:
            raise UserError(
                f"JAX's distributed runtime did not start: {error}\n{MANUAL_SETUP}"
            ) from error

    def _resolve_options(self) -> dict[str, Any] | None:
        if (self.coordinator, self.num_processes, self.process_id) != (None, None, None):
            return self._build_explicit_options()
        return None if self.distributed == "off" else detect_cluster(os.environ)

    def _build_explicit_options(self) -> dict[str, Any]:
        host, _, port = (self.coordinator or "").rpartition(":")
        is_valid_id = self.process_id in range(self.num_processes or 0)
        if not (host and port.isdecimal() and is_valid_id) or self.distributed == "off":
            raise UserError(
                "Give --coordinator=HOST:PORT, --num_processes=N and --process_id, from 0, "
                "together, and without --distributed=off. The values are "
                f"coordinator={self.coordinator!r}, num_processes={self.num_processes}, "
                f"process_id={self.process_id} and distributed={self.distributed!r}."
            )
        is_loopback = host in ("localhost", "[::1]") or host.startswith("127.")
        return {
            "coordinator_address": self.coordinator,
            "coordinator_bind_address": self.coordinator if is_loopback else None,
            "num_processes": self.num_processes,
            "process_id": self.process_id,
            "cluster_detection_method": "deactivate",
        }
