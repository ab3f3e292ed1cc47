---
- name: Go back to blue
  ansible.builtin.import_playbook: playbooks/rollback_pool.yml
