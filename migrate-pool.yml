---
- name: Replace a node pool without an outage
  ansible.builtin.import_playbook: playbooks/migrate_pool.yml
