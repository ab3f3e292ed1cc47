---
- name: Show the fleet's pools, versions and unfinished work
  ansible.builtin.import_playbook: playbooks/fleet_status.yml
