---
- name: Make a stopped migration safe
  ansible.builtin.import_playbook: playbooks/hold_pool.yml
