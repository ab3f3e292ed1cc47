STORES ?= redis-cluster redis-sentinel patroni etcd
WAYS ?= ours kubectl

.PHONY: traffic-stores

traffic-stores: $(TOOLS) ## Move each of STORES under load on real kubelets (root), by its profile and by kubectl
	@LAB_PACKAGES="patroni postgresql-15" $(LAB) -m lab.real python -m stores $(STORES) --ways $(WAYS)
