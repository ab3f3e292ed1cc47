"""The lab with real kubelets. It needs root, and runs inside `python -m lab.real COMMAND`; see docs/traffic.md."""

from lab.real.machines import RealLab, RealMachines
from lab.real.sandbox import is_inside

__all__ = ["RealLab", "RealMachines", "is_inside"]
