---
galaxy_info:
  author: The bluegreen.nodepool contributors
  description: Grow a pool, or shrink it without killing a pod
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
allow_duplicates: true
