#!/bin/sh
# A FlexVolume driver: a disk is a directory that every host can see, so it follows its pod.
case $1 in
init) echo '{"status": "Success", "capabilities": {"attach": false}}' ;;
mount)
    disk=$(echo "$3" | sed 's/.*"path":"\([^"]*\)".*/\1/')
    mkdir -p "$disk" "$2" && mount --bind "$disk" "$2" && echo '{"status": "Success"}'
    ;;
unmount) umount "$2" && echo '{"status": "Success"}' ;;
*) echo '{"status": "Not supported"}' ;;
esac
