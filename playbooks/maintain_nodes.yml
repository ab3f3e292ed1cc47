---
- name: Run tasks on each machine while its node is drained
  ansible.builtin.import_playbook: in_waves.yml
  vars:
    __nodepool_job: maintain_nodes
