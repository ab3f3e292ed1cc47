---
galaxy_info:
  author: The bluegreen.nodepool contributors
  description: Show a fleet's pools, versions and unfinished work
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
allow_duplicates: true
