#!/bin/bash
# The one service that kubeadm starts and stops, with the flags of its systemd drop-in.
[[ " $* " == *" kubelet "* ]] || [ "$1" = daemon-reload ] || { echo "Loaded: not-found"; exit 4; }
pid_file=/run/kubelet.pid

stop() {
    [ -f $pid_file ] || return 0
    pid=$(cat $pid_file)
    kill "$pid"
    while [ -e "/proc/$pid/exe" ]; do sleep 0.1; done
    rm $pid_file
}

start() {
    . /var/lib/kubelet/kubeadm-flags.env
    cd /
    GOGC=200 setsid kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
        --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \
        --housekeeping-interval=1m $KUBELET_KUBEADM_ARGS </dev/null >>/var/log/kubelet.log 2>&1 &
    echo $! >$pid_file
}

case $1 in
is-active) [ -f $pid_file ] && echo active || echo inactive ;;
stop) stop ;;
start | restart) stop && start ;;
esac
