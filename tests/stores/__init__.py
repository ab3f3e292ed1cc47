"""Replicated stores on real nodes, moved under load by their profiles and by kubectl. See docs/traffic.md."""
