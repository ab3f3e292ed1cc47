---
# The module node_pool, with the hosts' tasks that it asks for.
- name: Bring about pool {{ nodepool_request.name }}
  bluegreen.nodepool.node_pool:
    name: "{{ nodepool_request.name }}"
    state: "{{ nodepool_request.state | default('present') }}"
    like: "{{ nodepool_request.like | default(omit) }}"
    size: "{{ nodepool_request.size | default(none) }}"
    machine_type: "{{ nodepool_request.machine_type | default(none) }}"
    version: "{{ nodepool_request.version | default(none) }}"
    spec: "{{ nodepool_request.spec | default({}) }}"
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  register: nodepool_result

- name: Run the provider's tasks
  ansible.builtin.include_tasks: "{{ __nodepool_host_tasks.tasks }}"
  vars:
    __nodepool_host_tasks: "{{ nodepool_result.host_tasks }}"
    __nodepool_finished: []
  when: nodepool_result.host_tasks is defined

- name: Go on with the pool
  ansible.builtin.include_tasks: node_pool.yml
  vars:
    __nodepool_finished: "{{ nodepool_result.host_tasks.hosts | default([]) }}"
  when: nodepool_result.host_tasks is defined
