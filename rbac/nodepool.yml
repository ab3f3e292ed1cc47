---
# The least that plans, migrations, rollbacks and drains need of the Kubernetes API. docs/permissions.md explains it.
# This file grants nothing until you bind its roles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bluegreen-nodepool
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [services, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces, resourcequotas, limitranges, events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list, watch]
  - apiGroups: [elbv2.k8s.aws]
    resources: [targetgroupbindings]
    verbs: [list]
  # Storage that lives on the nodes. The patch asks Longhorn to move a node's replicas.
  - apiGroups: [longhorn.io]
    resources: [replicas, volumes, nodes, settings]
    verbs: [list, watch]
  - apiGroups: [longhorn.io]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [ceph.rook.io]
    resources: [cephclusters]
    verbs: [list]
  # The policies that may select a pod by the label which takes it out of its Services.
  - apiGroups: [cilium.io]
    resources: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies, ciliumegressgatewaypolicies]
    verbs: [list]
  - apiGroups: [consul.hashicorp.com]
    resources: [serviceintentions]
    verbs: [list]
  - apiGroups: [crd.antrea.io]
    resources: [networkpolicies, clusternetworkpolicies, clustergroups, groups, egresses]
    verbs: [list]
  - apiGroups: [crd.projectcalico.org]
    resources: [networkpolicies, globalnetworkpolicies]
    verbs: [list]
  - apiGroups: [k8s.ovn.org]
    resources: [egressips, egressqoses]
    verbs: [list]
  - apiGroups: [kuma.io]
    resources: [meshtrafficpermissions, trafficpermissions]
    verbs: [list]
  - apiGroups: [networking.gke.io]
    resources: [fqdnnetworkpolicies, redirectservices]
    verbs: [list]
  - apiGroups: [networking.istio.io]
    resources: [sidecars, envoyfilters, destinationrules, gateways]
    verbs: [list]
  - apiGroups: [networking.k8s.aws]
    resources: [applicationnetworkpolicies, clusternetworkpolicies]
    verbs: [list]
  - apiGroups: [policy.linkerd.io]
    resources: [servers]
    verbs: [list]
  - apiGroups: [policy.networking.k8s.io]
    resources: [adminnetworkpolicies, baselineadminnetworkpolicies, clusternetworkpolicies]
    verbs: [list]
  - apiGroups: [security.istio.io]
    resources: [authorizationpolicies, peerauthentications, requestauthentications]
    verbs: [list]
  - apiGroups: [vpcresources.k8s.aws]
    resources: [securitygrouppolicies]
    verbs: [list]
  # Whether an operator's app is whole.
  - apiGroups: [acid.zalan.do]
    resources: [postgresqls]
    verbs: [list, watch]
  - apiGroups: [elasticsearch.k8s.elastic.co]
    resources: [elasticsearches]
    verbs: [list, watch]
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkas]
    verbs: [list, watch]
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [list, watch]
  - apiGroups: [rabbitmq.com]
    resources: [rabbitmqclusters]
    verbs: [list, watch]
---
# The record, its Events and the lock, in nodepool_namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bluegreen-nodepool
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bluegreen-nodepool]
    verbs: [get, update, patch, delete]
---
# Only for nodepool_repin, the strategy restart, and the consent override_budget.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bluegreen-nodepool-workloads
rules:
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # With these two, pods can be detached and re-attached under OwnerReferencesPermissionEnforcement, as on OpenShift.
  - apiGroups: [apps]
    resources: [replicasets/finalizers]
    verbs: [update]
---
# Only for the plan's dry runs of new pods, and for pulling images ahead. It lets its holder run any pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bluegreen-nodepool-rehearsal
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, mutatingadmissionpolicies]
    verbs: [get, list]
---
# Only for commands in pods: exec in a rule, and the profiles redis-cluster, redis-sentinel, patroni and etcd.
# Its holder can read a pod's secrets, so bind it with a RoleBinding in just those namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bluegreen-nodepool-exec
rules:
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
# Only on OVHcloud, whose pools are objects in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bluegreen-nodepool-ovh
rules:
  - apiGroups: [kube.cloud.ovh.com]
    resources: [nodepools]
    verbs: [get, list, create, patch, delete]
---
# Only with Karpenter. Its NodeClasses are read to see that they are Ready.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bluegreen-nodepool-karpenter
rules:
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, create, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [list, create, delete]
  - apiGroups: [karpenter.k8s.aws, karpenter.azure.com, eks.amazonaws.com]
    resources: [ec2nodeclasses, aksnodeclasses, nodeclasses]
    verbs: [get]
---
# Only for maintain_nodes, which tells a kubelet that is back from one that has just gone quiet.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bluegreen-nodepool-heartbeats
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
---
# Only for Cluster API, in the management cluster. Bind it with a RoleBinding in the Cluster's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bluegreen-nodepool-cluster-api
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusterclasses, machinedrainrules, machinehealthchecks, machinesets]
    verbs: [get, list]
  # A Cluster is patched only if it has a ClusterClass.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigtemplates]
    verbs: [get]
  # Add your provider's kind if it is not here. A wildcard would let its holder delete machines and clusters.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - awsmachinetemplates
      - azuremachinetemplates
      - gcpmachinetemplates
      - hcloudmachinetemplates
      - metal3machinetemplates
      - openstackmachinetemplates
      - proxmoxmachinetemplates
      - vspheremachinetemplates
    verbs: [get, list, create, delete]
