---
- name: Run maintain_nodes
  ansible.builtin.import_playbook: bluegreen.nodepool.maintain_nodes
