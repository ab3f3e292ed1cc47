---
# What playbooks may rely on. A release adds its new names, and none is ever removed.
choices of phase: drain finish hold lock plan provision release retire return rollback soak
choices of plan: free standard
choices of plugin: bluegreen.nodepool.clusters
choices of route: api bmctl
choices of state: absent cordoned drained identified joined present reset schedulable
choices of step: admit plan report status
choices of strategy: auto evict restart
choices of target: direct terraform
options of auth: >-
  application_credential_id application_credential_name application_credential_secret auth_url domain_name password
  project_domain_id project_domain_name project_id project_name token user_domain_id user_domain_name user_id username
options of cluster_info: >-
  api_key api_outage ca_cert cert_file client_cert client_key context gdc gke host impersonate_groups impersonate_user
  key_file kops kubeadm kubeconfig kubeconfig_content magnum namespace no_proxy ovh provider proxy ssl_ca_cert
  use_variables validate_certs verify_ssl
options of clusters: >-
  cache cache_connection cache_plugin cache_prefix cache_timeout compose contexts detect_provider exclude_contexts
  groups keyed_groups kubeconfig leading_separator nodes plugin strict use_extra_vars
options of control_plane: kubelet_config nodes
options of dead_node: >-
  allow api_key api_outage ca_cert cert_file client_cert client_key context gdc host impersonate_groups impersonate_user
  key_file kubeadm kubeconfig kubeconfig_content name namespace no_proxy provider proxy ssl_ca_cert timeout
  use_variables validate_certs verify_ssl
options of drain_plan_info: >-
  allow api_key api_outage balancer_delay balancer_drain batch_pause batch_size ca_cert can_grow cert_file
  check_permissions client_cert client_key context endpoint_drain host impersonate_groups impersonate_user key_file
  kubeconfig kubeconfig_content max_in_flight max_stateful_in_flight namespace no_proxy nodes proxy selector ssl_ca_cert
  taint_first use_variables validate_certs verify_ssl workloads
options of fleet: step title
options of gates: ca_cert contains grace headers interval max min name query status url validate_certs
options of gdc: >-
  admin_context admin_kubeconfig bmctl bmctl_timeout cluster config_file hand_over_tasks inventory namespace route
  spares
options of gdc_cluster: >-
  address_pools allow api_key api_outage bypass_preflight_check ca_cert cert_file client_cert client_key context
  control_plane documents gdc host impersonate_groups impersonate_user key_file kubeconfig kubeconfig_content
  load_balancer login_user namespace no_proxy prevent_deletion proxy service_cidr spec ssl_ca_cert timeout use_variables
  validate_certs verify_ssl
options of gdc_control_plane: >-
  allow api_key api_outage balancer_delay balancer_drain batch_pause batch_size ca_cert cert_file client_cert client_key
  context endpoint_drain force_remove gdc host impersonate_groups impersonate_user key_file kubeconfig
  kubeconfig_content max_in_flight max_stateful_in_flight namespace no_proxy proxy replace ssl_ca_cert taint_first
  timeout use_variables validate_certs verify_ssl workloads
options of gdc_maintenance: >-
  allow api_key api_outage balancer_delay balancer_drain batch_pause batch_size ca_cert cert_file client_cert client_key
  context endpoint_drain gdc host impersonate_groups impersonate_user key_file kubeconfig kubeconfig_content
  max_in_flight max_stateful_in_flight namespace no_proxy nodes proxy selector ssl_ca_cert state taint_first timeout
  use_variables validate_certs verify_ssl workloads
options of gke: >-
  access_token api_endpoint auth_kind cluster compute_endpoint endpoint location project region scopes
  service_account_contents service_account_email service_account_file zone
options of keyed_groups: default_value key parent_group prefix separator trailing_separator
options of kops: environment executable name state target
options of kubeadm: >-
  cri_socket hand_over_tasks ignore_preflight_errors inventory join_tasks pool_label reset_tasks spares
options of kubeadm_host: >-
  address ca_certificates ca_hashes cluster_version controller cri_socket endpoint ignore_preflight_errors kubelet_args
  labels machine_id name state system_uuid taints taken_names token version wait
options of kubeadm_token: >-
  api_key api_outage ca_cert cert_file client_cert client_key context host impersonate_groups impersonate_user key_file
  kubeconfig kubeconfig_content lifetime no_proxy proxy ssl_ca_cert state use_variables validate_certs verify_ssl
options of load_balancer: kubelet_config nodes
options of magnum: auth auth_type ca_cert client_cert client_key cloud cluster interface region_name validate_certs
options of migration: >-
  allow api_key api_outage balancer_delay balancer_drain batch_pause batch_size blue ca_cert canary cert_file
  client_cert client_key context endpoint_drain gates gdc gke green green_spec headroom health_grace health_ignore hooks
  host impersonate_groups impersonate_user key_file kops kubeadm kubeconfig kubeconfig_content machine_type magnum
  manage_pools max_in_flight max_stateful_in_flight namespace no_proxy on_failure ovh phase provider proxy reason repin
  report_dir size soak ssl_ca_cert stop_after taint_first timeout use_variables validate_certs verify_ssl version
  workloads
options of node_drain: >-
  allow api_key api_outage balancer_delay balancer_drain batch_pause batch_size ca_cert can_grow cert_file client_cert
  client_key context endpoint_drain host impersonate_groups impersonate_user key_file kubeconfig kubeconfig_content
  lift_foreign_cordons max_in_flight max_stateful_in_flight namespace no_proxy nodes proxy selector ssl_ca_cert state
  taint_first timeout use_variables validate_certs verify_ssl workloads
options of node_maintenance: >-
  allow api_key api_outage balancer_delay balancer_drain batch_pause batch_size boot_id ca_cert cert_file client_cert
  client_key context endpoint_drain gdc gke health_ignore host impersonate_groups impersonate_user key_file kops kubeadm
  kubeconfig kubeconfig_content magnum max_in_flight max_stateful_in_flight name namespace no_proxy nodes nodes_at_once
  ovh phase pool provider proxy reason revision selector ssl_ca_cert stop_after taint_first tasks timeout use_variables
  validate_certs verify_ssl window workloads
options of node_pool: >-
  allow api_key api_outage ca_cert cert_file client_cert client_key context gdc gke host impersonate_groups
  impersonate_user key_file kops kubeadm kubeconfig kubeconfig_content like machine_type magnum name namespace no_proxy
  ovh provider proxy size spec ssl_ca_cert state timeout use_variables validate_certs verify_ssl version
options of node_pool_info: >-
  api_key api_outage ca_cert cert_file client_cert client_key context gdc gke host impersonate_groups impersonate_user
  key_file kops kubeadm kubeconfig kubeconfig_content magnum name no_proxy ovh provider proxy ssl_ca_cert use_variables
  validate_certs verify_ssl
options of openstack: auth auth_type ca_cert client_cert client_key cloud interface region_name validate_certs
options of ovh: >-
  application_key application_secret client_id client_secret consumer_key endpoint kube_id openstack plan service_name
options of pool_convergence: >-
  allow api_key api_outage balancer_delay balancer_drain batch_pause batch_size ca_cert cert_file client_cert client_key
  context endpoint_drain gdc gke host impersonate_groups impersonate_user key_file kops kubeadm kubeconfig
  kubeconfig_content magnum manage_pools max_in_flight max_stateful_in_flight namespace no_proxy ovh pools provider
  proxy revision ssl_ca_cert stop_after taint_first timeout use_variables validate_certs verify_ssl window workloads
options of pool_scaling: >-
  allow api_key api_outage balancer_delay balancer_drain batch_pause batch_size ca_cert cert_file client_cert client_key
  context endpoint_drain gdc gke host impersonate_groups impersonate_user key_file kops kubeadm kubeconfig
  kubeconfig_content magnum manage_pools max_in_flight max_stateful_in_flight namespace no_proxy ovh pool provider proxy
  size ssl_ca_cert stop_after taint_first timeout use_variables validate_certs verify_ssl window workloads
options of pools: like machine_type name revision size spec version
options of workloads: before_evict match ready_check settle strategy
playbooks: >-
  converge-pools converge_pools fleet-status fleet_status hold-pool hold_pool in_waves maintain-nodes maintain_nodes
  migrate-pool migrate_pool replace-control-plane-node replace_control_plane_node require_hosts rollback-pool
  rollback_pool scale-pool scale_pool
plugins: >-
  assert_remote cluster_info clusters dead_node drain_plan_info fleet gdc_cluster gdc_control_plane gdc_maintenance
  kubeadm_host kubeadm_token migration node_drain node_maintenance node_pool node_pool_info pool_convergence
  pool_scaling
returns of cluster_info: >-
  attention cluster_id detached_pods node_versions nodes not_ready other_cordons our_cordons pools provider running skew
  unfinished version
returns of drain_plan_info: allow blocked findings lines nodes usage workloads
returns of fleet: clusters held_back report
returns of gdc_control_plane: members
returns of gdc_maintenance: moved nodes
returns of kubeadm_token: ca_hashes endpoint token
returns of migration: by_hand finished_before host_tasks locked next plan report summary
returns of node_drain: left_cordoned left_to_google moved nodes plan seconds stuck
returns of node_maintenance: cluster_id deferred machines notes planned_machines tasks_file todo
returns of node_pool: by_hand host_tasks pool
returns of node_pool_info: pools
returns of pool_convergence: by_hand cluster_id deferred host_tasks migrations todo
returns of pool_scaling: by_hand cluster_id deferred host_tasks todo
roles: >-
  common converge_pools drain fleet_status hold_pool maintain_nodes manage_pool migrate_pool plan provision
  replace_control_plane_node retire rollback_pool scale_pool soak
variables: >-
  nodepool_allow nodepool_api_key nodepool_api_outage nodepool_balancer_delay nodepool_balancer_drain
  nodepool_batch_pause nodepool_batch_size nodepool_blue nodepool_ca_cert nodepool_can_grow nodepool_canary
  nodepool_canary_clusters nodepool_check_permissions nodepool_client_cert nodepool_client_key nodepool_context
  nodepool_endpoint_drain nodepool_fleet nodepool_force_remove nodepool_gates nodepool_gdc nodepool_gke nodepool_green
  nodepool_green_spec nodepool_headroom nodepool_health_grace nodepool_health_ignore nodepool_hooks nodepool_host
  nodepool_hosts nodepool_impersonate_groups nodepool_impersonate_user nodepool_kops nodepool_kubeadm
  nodepool_kubeconfig nodepool_kubeconfig_content nodepool_lift_foreign_cordons nodepool_machine_type nodepool_magnum
  nodepool_manage_pools nodepool_max_failures nodepool_max_in_flight nodepool_max_stateful_in_flight nodepool_namespace
  nodepool_no_proxy nodepool_node nodepool_nodes nodepool_nodes_at_once nodepool_on_failure nodepool_ovh nodepool_pool
  nodepool_pools nodepool_provider nodepool_proxy nodepool_reach_machines nodepool_repin nodepool_replace
  nodepool_report_dir nodepool_request nodepool_result nodepool_revision nodepool_selector nodepool_size nodepool_soak
  nodepool_stop_after nodepool_taint_first nodepool_tasks nodepool_timeout nodepool_validate_certs nodepool_version
  nodepool_wave nodepool_wave_size nodepool_window nodepool_workloads
