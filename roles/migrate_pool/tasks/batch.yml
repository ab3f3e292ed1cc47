---
# Each phase says which comes next, so a run starts where the last one stopped.
- name: Provision
  ansible.builtin.include_role:
    name: bluegreen.nodepool.provision
    rolespec_validate: false
  when: nodepool_result.next == 'provision'

- name: Drain
  ansible.builtin.include_role:
    name: bluegreen.nodepool.drain
    rolespec_validate: false
  when: nodepool_result.next == 'drain'

- name: Soak
  ansible.builtin.include_role:
    name: bluegreen.nodepool.soak
    rolespec_validate: false
  when: nodepool_result.next == 'soak'

- name: Retire
  ansible.builtin.include_role:
    name: bluegreen.nodepool.retire
    rolespec_validate: false
  when: nodepool_result.next == 'retire'
