"""Saves CPU time in each of a thousand runs: Ansible keeps a collection's bytecode, and polls less."""

import os
from importlib.machinery import SourceFileLoader

from ansible import constants
from ansible.plugins.callback import CallbackBase
from ansible.utils.collection_loader._collection_finder import _AnsibleCollectionPkgLoaderBase as Loader


def get_code(loader, name, compiled=Loader.get_code):
    path = loader.get_filename(name)
    return SourceFileLoader(name, path).get_code(name) if path and os.path.isfile(path) else compiled(loader, name)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "lab_thrift"
    CALLBACK_NEEDS_ENABLED = False

    def v2_playbook_on_start(self, playbook):
        if os.environ.get("LAB_THRIFT"):
            Loader.get_code = get_code
            constants.DEFAULT_INTERNAL_POLL_INTERVAL = 0.04
