---
# A migration as a play of your own. `migration: {}` joins a module to the one that the nodepool_* variables describe,
# with its record, lock, health checks, gates, hold and rollback. Run it again to go on after an interruption.
#
#   ansible-playbook -i inventory.yml examples/own-migration.yml
- name: Replace a pool, with a step of one's own in between
  hosts: clusters
  gather_facts: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  module_defaults:
    group/bluegreen.nodepool.nodepool:
      use_variables: true
  tasks:
    - name: Plan
      bluegreen.nodepool.migration:
        phase: plan
      register: planned

    - name: Migrate
      when: planned.next is not none
      block:
        - name: Create green
          bluegreen.nodepool.node_pool:
            state: present
            migration: {}

        - name: Do what your site needs before pods move
          ansible.builtin.debug:
            msg: Pool {{ nodepool_green }} is ready.

        - name: Move the workloads
          bluegreen.nodepool.node_drain:
            migration: {}

        - name: Soak
          bluegreen.nodepool.migration:
            phase: soak

        - name: Delete blue
          bluegreen.nodepool.node_pool:
            state: absent
            migration: {}
