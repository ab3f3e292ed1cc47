---
- name: Check the hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Replace a node pool without an outage
  hosts: "{{ nodepool_hosts | default('clusters', true) }}"
  gather_facts: false
  strategy: ansible.builtin.host_pinned
  tasks:
    - name: Replace a node pool without an outage
      ansible.builtin.import_role:
        name: bluegreen.nodepool.migrate_pool
