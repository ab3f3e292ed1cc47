---
# What configure.yml creates.
credential_types:
  - name: Kubeconfig
    description: A kubeconfig with one context for each cluster. Each host names its own in nodepool_context.
    inputs:
      fields:
        - {id: kubeconfig, label: Kubeconfig, type: string, secret: true, multiline: true}
      required: [kubeconfig]
    injectors:
      file:
        template: !unsafe "{{ kubeconfig }}"
      env:
        K8S_AUTH_KUBECONFIG: !unsafe "{{ tower.filename }}"
  - name: Cluster API management
    description: The kubeconfig of a Cluster API management cluster.
    inputs:
      fields:
        - {id: kubeconfig, label: Kubeconfig, type: string, secret: true, multiline: true}
      required: [kubeconfig]
    injectors:
      file:
        template: !unsafe "{{ kubeconfig }}"
      env:
        CAPI_MANAGEMENT_KUBECONFIG: !unsafe "{{ tower.filename }}"
  - name: OVHcloud API
    description: Lets a pool on OVHcloud shrink by chosen nodes.
    inputs:
      fields:
        - {id: endpoint, label: Endpoint, type: string, help_text: "ovh-eu, ovh-ca or ovh-us"}
        - {id: application_key, label: Application key, type: string, secret: true}
        - {id: application_secret, label: Application secret, type: string, secret: true}
        - {id: consumer_key, label: Consumer key, type: string, secret: true}
      required: [endpoint, application_key, application_secret, consumer_key]
    injectors:
      env:
        OVH_ENDPOINT: !unsafe "{{ endpoint }}"
        OVH_APPLICATION_KEY: !unsafe "{{ application_key }}"
        OVH_APPLICATION_SECRET: !unsafe "{{ application_secret }}"
        OVH_CONSUMER_KEY: !unsafe "{{ consumer_key }}"

# An answer applies on every host. One that is left blank leaves the inventory's value.
questions:
  blue: {question_name: Pool to replace, variable: nodepool_survey_blue}
  green: {question_name: Name of the new pool, variable: nodepool_survey_green}
  machine_type: {question_name: Machine type of the new pool, variable: nodepool_survey_machine_type}
  green_size: {question_name: "Nodes in the new pool, or auto", variable: nodepool_survey_size}
  soak: {question_name: "Soak, such as 10m or 2h", variable: nodepool_survey_soak}
  allow: {question_name: "Consents, as the plan prints them", variable: nodepool_survey_allow, type: textarea}
  pool: {question_name: Pool, variable: nodepool_survey_pool}
  size: {question_name: Total number of nodes, variable: nodepool_survey_size}
  revision: {question_name: "Revision, such as 2027-01", variable: nodepool_survey_revision}
  at_once: {question_name: "Nodes at once, such as 2 or 25%", variable: nodepool_survey_nodes_at_once}
  wave_size: {question_name: "Clusters in a wave, such as 5 or 25%", variable: nodepool_survey_wave_size}
  only_wave: {question_name: "Only the clusters of this nodepool_wave", variable: nodepool_survey_only_wave}

# AWX hands a job's artifacts to the next as variables. A job that is launched by itself has none.
approved_terms: !unsafe "{{ nodepool.get(inventory_hostname, {}).get('terms', {'none': true}) if nodepool is defined else omit }}"
# Each slice, and each job for one wave, has an artifact of its own.
approved_steps: !unsafe >-
  {{ (query('ansible.builtin.vars', *query('ansible.builtin.varnames', '^nodepool_fleet(_[0-9]+)?$')) | combine)
     .get(inventory_hostname, {'steps': []}) if query('ansible.builtin.varnames', '^nodepool_fleet(_[0-9]+)?$') else omit }}
launcher: !unsafe "{{ awx_user_name | default('AWX') }}, in AWX job {{ awx_workflow_job_id | default(awx_job_id | default('?')) }}"

job_templates:
  - name: plan
    description: Says what a migration would do, and what blocks it. Writes nothing.
    playbook: migrate-pool.yml
    extra_vars: {nodepool_stop_after: plan}
    questions: &migration [blue, green, machine_type, green_size, soak, allow]
  - name: migrate
    description: Creates the new pool, moves the workloads and soaks. The old pool stays, empty, until retire runs.
    playbook: migrate-pool.yml
    extra_vars:
      nodepool_require_limit: true
      nodepool_stop_after: soak
      nodepool_approve_before: [retire]
      nodepool_approved_plan: "{{ approved_terms }}"
    questions: *migration
  - name: retire
    description: Deletes the old pool of a migration that waits for just that, and otherwise changes nothing.
    playbook: migrate-pool.yml
    extra_vars:
      nodepool_require_limit: true
      nodepool_stop_after: retire
      nodepool_approved_by: "{{ launcher }}"
      nodepool_approved_stop: retire
    questions: *migration
  - name: hold
    description: Makes a stopped migration safe, and keeps both pools.
    playbook: hold-pool.yml
    extra_vars: &changes {nodepool_require_limit: true}
    questions: [blue, green]
    notify_success: true
  - name: roll back
    description: Moves the workloads back, and deletes the new pool.
    playbook: rollback-pool.yml
    extra_vars: *changes
    questions: [blue, green, allow]
  - name: drift
    description: Says what converge would do. Writes nothing.
    playbook: converge-pools.yml
    extra_vars: {nodepool_stop_after: plan}
    questions: [wave_size]
    slices: true
  - name: converge
    description: Brings every cluster to its nodepool_pools, in waves.
    playbook: converge-pools.yml
    extra_vars: &fleet_changes
      nodepool_require_limit: true
      nodepool_approved_plan: "{{ approved_steps }}"
    questions: [wave_size, only_wave]
    slices: true
  - name: scale
    description: Grows a pool, or shrinks it without killing a pod.
    playbook: scale-pool.yml
    extra_vars: *changes
    questions: [pool, size, allow]
  - name: plan maintenance
    description: Says which nodes maintain would visit, and what blocks it. Writes nothing.
    playbook: maintain-nodes.yml
    extra_vars: {nodepool_stop_after: plan}
    questions: &maintenance [revision, pool, at_once, wave_size, allow]
  - name: maintain
    description: Drains each node and runs the inventory's nodepool_tasks on its machine.
    playbook: maintain-nodes.yml
    extra_vars: *fleet_changes
    questions: *maintenance
  - name: status
    description: Pools, versions and unfinished work. Writes nothing.
    playbook: fleet-status.yml
    questions: []
    slices: true

# Each step follows when the one before has succeeded. AWX takes the failure path, here to the template hold, after a
# failed or cancelled job, and after a denied or expired approval.
workflows:
  - name: replace a pool
    description: Plan, approval, migrate and soak, approval, retire.
    questions: *migration
    steps:
      - {id: plan, template: plan, holds: true}
      - id: approve-migration
        question: Start the migration?
        description: &unchanged The plan is in the output of the job before this step. Nothing has been changed yet.
        holds: true
      - {id: migrate, template: migrate, holds: true}
      - id: approve-retirement
        question: Delete the old pool?
        description: >-
          The workloads have soaked on the new pool; in a surge or a hand-over, those of its first step, and the other
          steps follow. After that there is no rollback.
        holds: true
      - {id: retire, template: retire, holds: true}
  - name: converge with approval
    description: The drift report, an approval, and then only the work that the report listed.
    questions: [wave_size]
    steps:
      - {id: plan, template: drift}
      - {id: approve, question: "Bring the pools to the inventory?", description: *unchanged}
      - {id: converge, template: converge, holds: true}
  - name: maintain with approval
    description: The plan, an approval, and then only the nodes that the plan listed.
    questions: *maintenance
    steps:
      - {id: plan, template: plan maintenance}
      - {id: approve, question: "Start the maintenance?", description: *unchanged}
      - {id: maintain, template: maintain, holds: true}
  - name: converge in waves
    description: The drift report, an approval, a job for each of controller_waves, and a check that nothing is left.
    questions: [wave_size]
    steps:
      - {id: plan, template: drift, sliced: true}
      - {id: approve, question: "Bring the pools to the inventory, wave by wave?", description: *unchanged}
      - {id: wave, template: converge, sliced: true, holds: true, each_wave: true}
      - {id: check, template: drift, sliced: true, variables: {nodepool_fail_on: [drift]}}
