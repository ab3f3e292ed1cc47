"""Shortens the start of each task. A module imports it before anything else of the collection."""

import gc
import os
import sys

# Ansible ships these files in a zip, from which Python compiles them anew for every task. On the controller the action
# plugin names the directory that they came from, where the bytecode is kept.
directory = os.environ.pop("NODEPOOL_MODULE_UTILS", "")
if directory and os.access(directory, os.R_OK | os.X_OK):
    sys.modules[__name__.rpartition(".")[0]].__path__ = [directory]

# Imports and a large cluster make millions of objects and few cycles, which the collector would walk again and again.
gc.set_threshold(50_000)
