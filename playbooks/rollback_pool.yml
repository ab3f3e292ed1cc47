---
- name: Check the hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Go back to blue
  hosts: "{{ nodepool_hosts | default('clusters', true) }}"
  gather_facts: false
  strategy: ansible.builtin.host_pinned
  tasks:
    - name: Go back to blue
      ansible.builtin.import_role:
        name: bluegreen.nodepool.rollback_pool
