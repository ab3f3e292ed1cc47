"""Lets each `ansible-playbook` of a lab reuse what the first one compiled and parsed while it started.

Only pure functions are remembered, by their whole input. Playbooks, inventories and kubeconfigs are read every time.
"""

import os
import sys

# These parse the YAML in which Ansible describes its own settings and plugins.
ANSIBLES_OWN = ("ansible.config.manager", "ansible.plugins.loader", "ansible.utils.collection_loader._collection_meta")


def remember(directory):
    import _sre
    import dataclasses
    import gc
    import hashlib
    import marshal
    import pickle
    import threading
    from re import _compiler, _parser

    import yaml

    def kept(key, make, form=marshal):
        path = f"{directory}/{hashlib.sha1(ascii(key).encode()).hexdigest()}"
        if not os.path.exists(path):
            with open(draft := f"{path}.{threading.get_native_id()}", "wb") as file:
                form.dump(make(), file)
            os.replace(draft, path)
        with open(path, "rb") as file:
            return form.loads(file.read())

    def run_source(source, *namespaces):
        exec(kept(source, lambda: compile(source, "<string>", "exec")), *namespaces)

    def compile_pattern(pattern, flags=0):
        def program():
            tree = _parser.parse(pattern, flags)
            state, code = tree.state, list(map(int, _compiler._code(tree, flags)))
            names = {number: name for name, number in state.groupdict.items()}
            groups = state.groups - 1, state.groupdict, tuple(map(names.get, range(state.groups)))
            return int(flags | state.flags), code, *groups

        return _sre.compile(pattern, *kept((pattern, int(flags)), program))

    def load_yaml(stream, Loader, load=yaml.load):
        if sys._getframe(1).f_globals.get("__name__") not in ANSIBLES_OWN:
            return load(stream, Loader)
        text = stream.read() if hasattr(stream, "read") else stream
        return kept((text, Loader.__name__), lambda: load(text, Loader), pickle)

    os.makedirs(directory, exist_ok=True)
    gc.set_threshold(500_000)
    dataclasses.exec, _compiler.compile, yaml.load = run_source, compile_pattern, load_yaml


# Modules and the stand-ins' programs inherit the path, and would only start slower.
if any(word.endswith("/ansible-playbook") for word in sys.orig_argv[1:2]):
    remember(os.environ["LAB_THRIFT"])
