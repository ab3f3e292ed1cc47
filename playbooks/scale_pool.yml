---
- name: Grow a pool, or shrink it without killing a pod
  ansible.builtin.import_playbook: in_waves.yml
  vars:
    __nodepool_job: scale_pool
