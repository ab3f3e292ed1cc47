---
# Splits one pool into two, from the plain modules. Each task looks before it acts, so the play can be run again.
#
#   ansible-playbook -i inventory.yml examples/split-pool.yml
- name: Split a pool in two
  hosts: clusters
  gather_facts: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    old_pool: general
    new_pools:
      - {name: web, size: 2}
      - {name: batch, size: 1}
  module_defaults:
    group/bluegreen.nodepool.nodepool:
      use_variables: true
  tasks:
    - name: Create the new pools as copies of the old one
      bluegreen.nodepool.node_pool:
        name: "{{ item.name }}"
        like: "{{ old_pool }}"
        size: "{{ item.size }}"
      loop: "{{ new_pools }}"
      register: created

    - name: Find the old pool's nodes
      bluegreen.nodepool.node_pool_info:
        name: "{{ old_pool }}"
      register: found

    - name: Empty and delete the old pool
      vars:
        old_nodes: "{{ found.pools | map(attribute='nodes') | flatten | map(attribute='name') | list }}"
      # In check mode the new pools are not there to take the pods.
      when: not (ansible_check_mode and created is changed)
      block:
        - name: Move the workloads off it
          bluegreen.nodepool.node_drain:
            nodes: "{{ old_nodes }}"
          when: old_nodes | length > 0

        - name: Delete it
          bluegreen.nodepool.node_pool:
            name: "{{ old_pool }}"
            state: absent
