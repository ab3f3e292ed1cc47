---
- name: Grow a pool, or shrink it without killing a pod
  ansible.builtin.import_playbook: playbooks/scale_pool.yml
