"""`make bench-fleet`."""
