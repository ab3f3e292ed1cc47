---
galaxy_info:
  author: The bluegreen.nodepool contributors
  description: Bring a cluster to the pools that its variables list
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
allow_duplicates: true
