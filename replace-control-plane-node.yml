---
- name: Replace control-plane machines
  ansible.builtin.import_playbook: playbooks/replace_control_plane_node.yml
