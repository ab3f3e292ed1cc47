---
# ansible-builder build -f awx/execution-environment.yml -t YOUR-REGISTRY/nodepool-ee
# The collection is not in the image: the project is a checkout of it, or installs it.
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.18
  ansible_runner:
    package_pip: ansible-runner
  python: ../requirements.txt
  system: ../meta/ee-bindep.txt
