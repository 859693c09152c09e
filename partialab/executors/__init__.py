"""Running any kind of work in parallel, on several processes or machines."""

from partialab.executors.jobs import (
    EXECUTORS,
    Executor,
    Job,
    Workers,
    as_finished,
    check,
    in_order,
    start,
    worker_device,
)

__all__ = [
    "EXECUTORS",
    "Executor",
    "Job",
    "Workers",
    "as_finished",
    "check",
    "in_order",
    "start",
    "worker_device",
]
