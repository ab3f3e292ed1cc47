---
galaxy_info:
  author: The bluegreen.nodepool contributors
  description: Create, change or delete one pool
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
allow_duplicates: true
