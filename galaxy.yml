---
namespace: bluegreen
name: nodepool
version: 2.0.0
readme: README.md
authors:
  - The bluegreen.nodepool contributors
description: Replace a Kubernetes node pool without an outage
license:
  - GPL-3.0-or-later
tags:
  - cloud
  - infrastructure
  - kubernetes
dependencies: {}
repository: https://example.org/bluegreen/nodepool
build_ignore:
  - "*.tar.gz"
  - ".*"
  - ansible.cfg
  - build
  - collections
  - Makefile
  - pyproject.toml
  - requirements-dev.txt
  - tests
