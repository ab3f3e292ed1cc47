"""Random clusters, a job that removes machines from each, and a referee of what exit 0 promises. See docs/harm.md."""
