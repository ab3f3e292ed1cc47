---
# The module node_pool, with the hosts' tasks that it asks for.
- name: Bring about pool {{ nodepool_request.name }}
  bluegreen.nodepool.node_pool:
    name: "{{ nodepool_request.name }}"
    state: "{{ nodepool_request.state | default('present') }}"
    like: "{{ nodepool_request.like | default(omit) }}"
    spec: "{{ nodepool_request.spec | default({}) }}"
    use_variables: true
  vars:
    # Null keeps a migration's variables out. As an option of the task, ansible-core 2.18 would turn it into text.
    __nodepool_options: "{{ {'size': none, 'machine_type': none, 'version': none} | combine(nodepool_request) }}"
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  register: nodepool_result

- name: Run the provider's tasks
  ansible.builtin.include_tasks: "{{ __nodepool_file }}"
  # A loop of one, for the reason that guarded.yml gives.
  loop: ["{{ nodepool_result.host_tasks.tasks | default('') }}"]
  loop_control:
    loop_var: __nodepool_file
  vars:
    __nodepool_host_tasks: "{{ nodepool_result.host_tasks }}"
    __nodepool_finished: []
  when: nodepool_result.host_tasks is defined

- name: Go on with the pool
  ansible.builtin.include_tasks: node_pool.yml
  vars:
    __nodepool_finished: "{{ nodepool_result.host_tasks.hosts | default([]) }}"
  when: nodepool_result.host_tasks is defined
