"""An executor for an existing Ray cluster: ``--executor ray`` or ``--executor ray:ADDRESS``."""

from partialab_ray.driver import cluster

__all__ = ["cluster"]
