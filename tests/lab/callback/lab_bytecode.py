"""Makes Ansible keep a collection's bytecode as Python does, and not compile it again in each of a thousand runs."""

import os
from importlib.machinery import SourceFileLoader

from ansible.plugins.callback import CallbackBase
from ansible.utils.collection_loader._collection_finder import _AnsibleCollectionPkgLoaderBase as Loader


def get_code(loader, name, compiled=Loader.get_code):
    path = loader.get_filename(name)
    return SourceFileLoader(name, path).get_code(name) if path and os.path.isfile(path) else compiled(loader, name)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "lab_bytecode"
    CALLBACK_NEEDS_ENABLED = False

    def v2_playbook_on_start(self, playbook):
        if os.environ.get("LAB_BYTECODE"):
            Loader.get_code = get_code
