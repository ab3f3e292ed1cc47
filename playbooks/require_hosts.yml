---
# Ansible only warns when a play matches no host, and a job that did nothing would pass.
- name: Check the hosts
  # A limit applies to this play too, so it takes whichever host is left.
  hosts: localhost:all
  gather_facts: false
  strategy: ansible.builtin.linear
  vars:
    __nodepool_pattern: "{{ nodepool_hosts | default('clusters') }}"
    # AWX deals out all hosts alike, so a slice may get no cluster.
    __nodepool_is_slice: "{{ awx_job_template_name is defined and awx_job_template_name == awx_workflow_job_name | default('') }}"
    __nodepool_is_blank: "{{ not (__nodepool_pattern | default('', true) | trim and ansible_limit | default('all') | trim) }}"
    __nodepool_clusters: >-
      {{ (['localhost'] if __nodepool_pattern == 'localhost' else query('ansible.builtin.inventory_hostnames', __nodepool_pattern))
         | intersect(ansible_play_hosts_all) }}
    __nodepool_has_no_cluster: "{{ not __nodepool_clusters and not (__nodepool_is_slice | bool and __nodepool_pattern in groups) }}"
    # Any of the clusters may ask for it, and only a clear no is one.
    __nodepool_lacks_limit: >-
      {{ ansible_limit is not defined and not ansible_check_mode
         and ([inventory_hostname] + __nodepool_clusters) | map('extract', hostvars) | map(attribute='nodepool_require_limit', default=false)
             | map('string') | map('trim') | map('lower') | reject('in', ['false', 'no', 'off', '0', 'none', '']) | list | length > 0 }}
    __nodepool_answers: "{{ query('ansible.builtin.varnames', '^nodepool_survey_') }}"
  tasks:
    # A skipped task costs a fork, and `meta` none.
    - name: Go on, where there is nothing to refuse or to take
      ansible.builtin.meta: end_play
      when: not (__nodepool_is_blank | bool or __nodepool_has_no_cluster | bool or __nodepool_lacks_limit | bool or __nodepool_answers)

    - name: Refuse a blank choice of clusters  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: >-
          {{ '--limit' if __nodepool_pattern | default('', true) | trim else 'nodepool_hosts' }} is empty.
          Give it a value, or leave it out to work on every cluster.
      run_once: true
      when: __nodepool_is_blank | bool

    - name: Refuse an inventory with no cluster  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: >-
          No inventory host matches {{ __nodepool_pattern }}{{ ' within the limit ' ~ ansible_limit if ansible_limit is defined else '' }}.
          Pass an inventory with -i that has one host for each
          cluster in the group clusters, or set nodepool_hosts to your own pattern. If Ansible could not parse an INI
          inventory, save it without a byte order mark.
      run_once: true
      when: __nodepool_has_no_cluster | bool

    - name: Refuse a change with no limit  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: This job changes clusters, and has no limit. Name the clusters in its limit, or write all.
      run_once: true
      when: __nodepool_lacks_limit | bool

    # As a fact an answer outranks the inventory, and hooks see it too. A blank one leaves the inventory's value.
    - name: Take the survey's answers  # noqa: run-once[task] var-naming[no-jinja]
      ansible.builtin.set_fact:
        "{{ item | replace('_survey_', '_', 1) }}": "{{ lookup('ansible.builtin.vars', item) }}"
      loop: "{{ __nodepool_answers }}"
      run_once: true
      when: lookup('ansible.builtin.vars', item) is not none and lookup('ansible.builtin.vars', item) | string | trim | length > 0
