#!/usr/bin/env bash
# validate-modules and pylint as ansible-test runs them. It would download their tools, so they are called directly.
# Run it in the built collection, with the requirements' Python first on PATH.
set -euo pipefail

root=${PWD%/ansible_collections/*}
tools=$(python -c 'import ansible_test; print(ansible_test.__path__[0])')/_util/controller/sanity
version=$(python -c 'import json; print(json.load(open("MANIFEST.json"))["collection_info"]["version"])')
export ANSIBLE_COLLECTIONS_PATH=$root PYTHONPATH=$tools/validate-modules:$tools/pylint/plugins:$root

validate() {
    python "$tools/validate-modules/validate.py" --arg-spec \
        --collection ansible_collections/bluegreen/nodepool --collection-version "$version" "$@"
}
validate plugins/modules/*.py
validate --plugin-type inventory plugins/inventory/*.py

export ANSIBLE_TEST_MODULES_PATH=$PWD/plugins/modules/ ANSIBLE_TEST_MODULE_UTILS_PATH=$PWD/plugins/module_utils/
# ansible-test's environment has none of these libraries, and pylint is slow to read them.
libraries=kubernetes,google,proto,openstack,keystoneauth1,boto3,botocore,requests,urllib3,ruamel
find plugins -name '*.py' -print0 | xargs -0 python -m pylint --rcfile "$tools/pylint/config/collection.cfg" \
    --py-version 3.11 --load-plugins string_format,unwanted --ignored-modules "$libraries" --score n
