---
galaxy_info:
  author: The bluegreen.nodepool contributors
  description: Run tasks on each machine while its node is drained
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
allow_duplicates: true
