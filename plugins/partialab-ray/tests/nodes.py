"""Run two Ray nodes of one CPU each, print their address, and stop when standard input ends."""

import sys

from ray._private.node import Node
from ray._private.parameter import RayParams


class QuietNode(Node):
    def start_api_server(self, **options):
        """Even with the dashboard and usage statistics off, it would probe for a cloud provider."""


def start(**options):
    usual = RayParams(
        node_ip_address="127.0.0.1",
        temp_dir=sys.argv[1],
        num_cpus=1,
        num_gpus=0,
        resources={"TPU": 0},
        object_store_memory=100 << 20,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        **options,
    )
    return QuietNode(usual, head=not options)


head = start()
second = start(gcs_address=head.gcs_address)
print(head.gcs_address, flush=True)
sys.stdin.read()
