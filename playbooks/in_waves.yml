---
# Runs the role __nodepool_job over a fleet: its plan.yml everywhere, then its run.yml in waves.
- name: Check the hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Plan every cluster
  hosts: "{{ nodepool_hosts | default('clusters', true) }}"
  gather_facts: false
  strategy: ansible.builtin.host_pinned
  tasks:
    - name: Forget an earlier job of this run
      ansible.builtin.set_fact:
        __nodepool_outcome: {}
        __nodepool_migration_plans: {}
        nodepool_result: {}

    - name: Plan, and note a failure
      # The fleet's own step refuses what is no number.
      when: nodepool_only_wave | default('') | int(-1) in [-1, nodepool_wave | default(0) | int]
      block:
        - name: Plan
          ansible.builtin.include_role:
            name: bluegreen.nodepool.{{ __nodepool_job }}
            tasks_from: plan
      rescue:
        - name: Note the failure
          ansible.builtin.include_role:
            name: bluegreen.nodepool.common
            tasks_from: note_failure.yml

- name: Form the waves
  hosts: "{{ nodepool_hosts | default('clusters', true) }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Form the waves, once for the fleet  # noqa: run-once[task]
      run_once: true
      block:
        - name: Show the plans
          bluegreen.nodepool.fleet:
            step: plan
          register: __nodepool_waves

        - name: Keep the waves where the next play can read them
          ansible.builtin.set_fact:
            __nodepool_schedule: "{{ __nodepool_waves }}"
          delegate_to: localhost
          delegate_facts: true

        - name: Line the clusters up
          ansible.builtin.add_host:
            name: "{{ item }}"
            groups: "{{ __nodepool_waves.group }}"
          loop: "{{ __nodepool_waves.order }}"
          changed_when: false

- name: Change a wave of clusters
  hosts: "{{ hostvars['localhost'].__nodepool_schedule.group | default('!all') }}"
  serial: "{{ hostvars['localhost'].__nodepool_schedule.sizes | default(1) }}"
  gather_facts: false
  strategy: ansible.builtin.host_pinned
  tasks:
    - name: See whether this cluster may start
      bluegreen.nodepool.fleet:
        step: admit
      register: __nodepool_turn

    - name: Note the answer
      ansible.builtin.set_fact:
        __nodepool_outcome:
          held_back: "{{ __nodepool_turn.held_back }}"

    - name: Change the cluster, and note how that went
      when: __nodepool_turn.held_back | length == 0
      block:
        - name: Change the cluster
          ansible.builtin.include_role:
            name: bluegreen.nodepool.{{ __nodepool_job }}
            tasks_from: run

        - name: Let it bake before the next wave
          bluegreen.nodepool.wave_pause:
            wave_pause: "{{ __nodepool_turn.pause | string }}"
            use_variables: true
          when: __nodepool_turn.bakes and __nodepool_work.todo | default(['more']) | length == 0

        - name: Note what is left
          ansible.builtin.set_fact:
            __nodepool_outcome:
              todo: "{{ __nodepool_work.todo | default([]) }}"
              notes: >-
                {{ __nodepool_work.notes | default([])
                   + ['waiting for approval to '] | product([nodepool_result.summary.awaits_approval | default('')] | select) | map('join') | list }}
              deferred: "{{ __nodepool_work.deferred | default('') or nodepool_result.deferred | default('') }}"
              by_hand: "{{ __nodepool_work.by_hand | default(nodepool_result.by_hand | default('')) }}"
      rescue:
        - name: Note the failure
          ansible.builtin.include_role:
            name: bluegreen.nodepool.common
            tasks_from: note_failure.yml

- name: Report on the fleet
  hosts: "{{ nodepool_hosts | default('clusters', true) }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Report, once for the fleet  # noqa: run-once[task]
      run_once: true
      block:
        - name: Show how it went
          bluegreen.nodepool.fleet:
            step: report
            title: "{{ __nodepool_job }}"
          register: __nodepool_report

        - name: Pass the table on as an artifact
          ansible.builtin.set_stats:
            data: "{{ {__nodepool_report.artifact: __nodepool_report.clusters} }}"
            aggregate: false

    - name: Fail for each cluster that has
      ansible.builtin.fail:
        msg: "{{ __nodepool_report.failures[inventory_hostname] }}"
      when: inventory_hostname in __nodepool_report.failures
