#!/bin/bash
# Process 1 of a host, in its new namespaces. Arguments: its name, its directory, and its cgroup hierarchies.
set -eu
name=$1 state=$2
shift 2

hostname "$name"

# What a node writes stays in its own directory.
mkdir -p "$state"/{etc,etc-work,var/lib,var/log,var/tmp,sysctl}
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$state/etc,workdir=$state/etc-work" /etc
ln -s /run "$state/var/run"
mount --bind "$state/var" /var
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs -o mode=755 tmpfs /usr/local/sbin
rm -rf /etc/{machine-id,resolv.conf,hosts,kubernetes,cni,containerd}
tr -d - < /proc/sys/kernel/random/uuid > /etc/machine-id
echo "127.0.0.1 localhost $name" > /etc/hosts
touch /etc/resolv.conf

# Only the network's settings are this host's own. The kubelet insists on three others, so it is shown copies.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    path=${setting%=*}
    echo "${setting#*=}" > "$state/sysctl/${path##*/}"
    mount --bind "$state/sysctl/${path##*/}" "/proc/sys/$path"
done
echo 1 > /proc/sys/net/ipv4/ip_forward

umount --recursive --lazy /sys/fs/cgroup
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for controllers in "$@"; do
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/${controllers#name=}"
done

mount --make-rshared /
touch "$state/booted"
while true; do sleep 1000000; done
