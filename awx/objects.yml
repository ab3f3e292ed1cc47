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

# No question has a default: an answer is an extra variable, and overrides the inventory on every host.
questions:
  blue: {question_name: Pool to replace, variable: nodepool_blue, type: text, required: true}
  green: {question_name: Name of the new pool, variable: nodepool_green, type: text, required: true}
  any_blue: {question_name: "Old pool, if several migrations are open", variable: nodepool_blue, type: text, required: false}
  any_green: {question_name: "New pool, if several migrations are open", variable: nodepool_green, type: text, required: false}
  machine_type: {question_name: Machine type of the new pool, variable: nodepool_machine_type, type: text, required: false}
  green_size: {question_name: "Nodes in the new pool, or auto", variable: nodepool_size, type: text, required: false}
  soak: {question_name: "Soak, such as 10m or 2h", variable: nodepool_soak, type: text, required: false}
  allow: {question_name: "Consents, as the plan prints them", variable: nodepool_allow, type: textarea, required: false}
  pool: {question_name: Pool, variable: nodepool_pool, type: text, required: true}
  only_pool: {question_name: "Only this pool; blank for all", variable: nodepool_pool, type: text, required: false}
  size: {question_name: Total number of nodes, variable: nodepool_size, type: integer, required: true, min: 0, max: 15000}
  revision: {question_name: "Revision, such as 2027-01", variable: nodepool_revision, type: text, required: true}
  at_once: {question_name: "Nodes at once, such as 2 or 25%", variable: nodepool_nodes_at_once, type: text, required: false}
  wave_size: {question_name: "Clusters in a wave, such as 5 or 25%", variable: nodepool_wave_size, type: text, required: false}

migration_questions: [blue, green, machine_type, green_size, soak, allow]

job_templates:
  - name: plan
    description: Says what a migration would do, and what blocks it. Writes nothing.
    playbook: migrate-pool.yml
    extra_vars: {nodepool_stop_after: plan}
    questions: "{{ migration_questions }}"
  - name: migrate
    description: Creates the new pool, moves the workloads and soaks. The old pool stays, empty.
    playbook: migrate-pool.yml
    extra_vars: {nodepool_stop_after: soak}
    questions: "{{ migration_questions }}"
  - name: retire
    description: Finishes a migration, and deletes the old pool.
    playbook: migrate-pool.yml
    extra_vars: {nodepool_stop_after: retire}
    questions: "{{ migration_questions }}"
  - name: hold
    description: Makes a stopped migration safe, and keeps both pools.
    playbook: hold-pool.yml
    questions: [any_blue, any_green]
    notify_success: true
  - name: roll back
    description: Moves the workloads back, and deletes the new pool.
    playbook: rollback-pool.yml
    questions: [any_blue, any_green, allow]
  - name: converge
    description: Brings every cluster to its nodepool_pools, in waves. As a check job, it reports drift.
    playbook: converge-pools.yml
    questions: [wave_size]
  - name: scale
    description: Grows a pool, or shrinks it without killing a pod.
    playbook: scale-pool.yml
    questions: [pool, size, allow]
  - name: maintain
    description: Drains each node and runs the inventory's nodepool_tasks on its machine.
    playbook: maintain-nodes.yml
    extra_vars: {nodepool_blank_ok: [nodepool_pool]}
    questions: [revision, only_pool, at_once, wave_size, allow]
  - name: status
    description: Pools, versions and unfinished work. Writes nothing.
    playbook: fleet-status.yml
    questions: []

# AWX takes the failure path after a failed or cancelled job, and after a denied or expired approval.
workflow_nodes:
  - identifier: plan
    unified_job_template:
      name: "{{ controller_prefix }} plan"
      type: job_template
    related:
      success_nodes: [{identifier: approve-migration}]
      failure_nodes: [{identifier: hold}]
  - identifier: approve-migration
    unified_job_template:
      name: Start the migration?
      description: The plan is in the output of the job before this step. Nothing has been changed yet.
      type: workflow_approval
      timeout: "{{ controller_approval_seconds }}"
    related:
      success_nodes: [{identifier: migrate}]
      failure_nodes: [{identifier: hold}]
  - identifier: migrate
    unified_job_template:
      name: "{{ controller_prefix }} migrate"
      type: job_template
    related:
      success_nodes: [{identifier: approve-retirement}]
      failure_nodes: [{identifier: hold}]
  - identifier: approve-retirement
    unified_job_template:
      name: Delete the old pool?
      description: The workloads have soaked on the new pool. After this step there is no rollback.
      type: workflow_approval
      timeout: "{{ controller_approval_seconds }}"
    related:
      success_nodes: [{identifier: retire}]
      failure_nodes: [{identifier: hold}]
  - identifier: retire
    unified_job_template:
      name: "{{ controller_prefix }} retire"
      type: job_template
    related:
      failure_nodes: [{identifier: hold}]
  - identifier: hold
    unified_job_template:
      name: "{{ controller_prefix }} hold"
      type: job_template
