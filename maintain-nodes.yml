---
- name: Run tasks on each machine while its node is drained
  ansible.builtin.import_playbook: playbooks/maintain_nodes.yml
