---
- name: Run fleet_status
  ansible.builtin.import_playbook: bluegreen.nodepool.fleet_status
