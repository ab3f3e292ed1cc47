#!/bin/sh
# Gates that let a Redis Cluster move without losing a write. The drain repeats a gate until it exits with 0.
#
#   gate.sh synced   [KUBECTL OPTION...]   every member is known to be well, and every master has a replica in sync
#   gate.sh failover [KUBECTL OPTION...]   the pod about to be evicted is not a master
#
# redis-cli runs in a pod's default container. Set REDISCLI_AUTH there if Redis has a password.
set -eu
gate=$1
shift

in_pod() {
    pod=$1 script=$2
    shift 2
    kubectl "$@" --namespace="$NODEPOOL_NAMESPACE" exec "$pod" -- sh -c "$script"
}

SYNCED='
refuse() { echo "$member $1"; exit 1; }
for member in $members; do
    report=$(printf "cluster info\ncluster nodes\ninfo replication\n" | redis-cli -h "$member")
    echo "$report" | grep -q "^cluster_state:ok" || refuse "is down, or says that the cluster is"
    echo "$report" | grep -Eq "[ ,](fail|handshake|noaddr|disconnected)" && refuse "cannot reach every member"
    case $report in
    *role:master*state=online* | *role:slave*master_link_status:up*) ;;
    *role:master*) refuse "is a master with no replica in sync" ;;
    *) refuse "has not yet synced with its master" ;;
    esac
done
'

# A plain CLUSTER FAILOVER pauses writes until the replica has them all. FORCE and TAKEOVER do not.
FAILOVER='
is_replica() { redis-cli info replication | grep -q "^role:slave"; }
is_replica && exit 0
replica=$(redis-cli info replication | sed -n "s/^slave[0-9]*:ip=\([^,]*\),port=\([0-9]*\),state=online.*/-h \1 -p \2/p" | head -n 1)
[ -n "$replica" ] || { echo "$(hostname) has no replica to fail over to"; exit 1; }
redis-cli $replica cluster failover
for second in 1 2 3 4 5 6 7 8 9 10; do
    sleep 1
    # One more second lets clients and the other members learn of the new master.
    is_replica && sleep 1 && exit 0
done
echo "$(hostname) is still a master"
exit 1
'

case $gate in
synced)
    [ -n "$NODEPOOL_PODS" ] || { echo "no Redis pod is Ready"; exit 1; }
    in_pod "${NODEPOOL_PODS%% *}" "members='$NODEPOOL_POD_IPS'; $SYNCED" "$@"
    ;;
failover) in_pod "$NODEPOOL_POD" "$FAILOVER" "$@" ;;
*) echo "usage: gate.sh synced|failover [KUBECTL OPTION...]"; exit 2 ;;
esac
