---
collections:
  - name: https://git.example.org/platform/nodepool.git
    type: git
    version: main
