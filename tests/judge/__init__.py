"""The plan against the real kube-scheduler, and the plan's benchmark. See docs/benchmarks.md."""
