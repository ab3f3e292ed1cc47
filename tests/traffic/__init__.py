"""Migrations under real load, on real kubelets; see docs/traffic.md."""
