"""Commands that remake the figures in docs/benchmarks.md."""
