"""Runs a command in a container, over a WebSocket on the client's own connection: the same identity, TLS and proxy."""

from __future__ import annotations

import base64
import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import IO, Any

from .._programs import MAX_OUTPUT, Ended, ended
from .._typed import MALFORMED
from .._values import format_duration, one_line
from .client import ApiError, KubeClient, network_cause
from .objects import Pod

# Each message starts with the number of its channel.
_PROTOCOL = "v4.channel.k8s.io"
_STDOUT, _STDERR, _STATUS = b"\1", b"\2", b"\3"


def run_in_pod(kube: KubeClient, pod: Pod, container: str, argv: Sequence[str], timeout: float) -> Ended:
    """No shell and no input. Kubernetes cannot end a command, so one that is late runs on."""
    query = {"container": container, "command": list(argv), "stdout": "true", "stderr": "true"}
    handshake = {
        "Accept": "*/*",  # The kubelet refuses a request for JSON.
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
        "Sec-WebSocket-Protocol": _PROTOCOL,
    }
    end = time.monotonic() + timeout
    try:
        response = kube.upgrade(f"{pod.path}/exec", query, handshake, timeout)
    except ApiError as error:
        remedy = "; bind the role bluegreen-nodepool-exec" if error.status == 403 else ""
        return Ended(failure=f"cannot be started: {error.message}{remedy}")
    channels: dict[bytes, bytearray] = defaultdict(bytearray)
    # A thread of its own, since a read cannot look up to see whether the playbook has ended.
    reader = threading.Thread(target=_read, args=(response, channels, end), daemon=True)
    reader.start()
    while reader.is_alive() and time.monotonic() < end:
        kube.run.check_alive()
        reader.join(0.25)
    out, err = (bytes(channels[name]).decode(errors="replace") for name in (_STDOUT, _STDERR))
    if not channels[_STATUS] and time.monotonic() >= end:
        return Ended(out, err, f"did not end within {format_duration(timeout)}")
    return _outcome(out, err, bytes(channels[_STATUS]))


def _read(response: Any, channels: dict[bytes, bytearray], end: float) -> None:
    from websocket import ABNF, WebSocketException, frame_buffer

    # urllib3 takes a 101 to have no body, and the first frames may be in this buffer already.
    stream: IO[bytes] = response._fp.fp

    def receive(size: int) -> bytes:
        if not (data := stream and stream.read(size)):
            raise ConnectionResetError("the connection was closed")
        return data

    frames, channel = frame_buffer(receive, skip_utf8_validation=True), b""
    with closing(response):
        try:
            while time.monotonic() < end and (frame := frames.recv_frame()).opcode != ABNF.OPCODE_CLOSE:
                data: Any = frame.data
                if frame.opcode == ABNF.OPCODE_BINARY:
                    channel, data = data[:1], data[1:]
                if frame.opcode in (ABNF.OPCODE_BINARY, ABNF.OPCODE_CONT):
                    channels[channel] += data
                    del channels[channel][:-MAX_OUTPUT]
        except (OSError, WebSocketException) as error:
            if not channels[_STATUS] and time.monotonic() < end:
                channels[_STATUS] += json.dumps({"message": network_cause(error)}).encode()


def _outcome(out: str, err: str, verdict: bytes) -> Ended:
    """Only the runtime's word counts as success: a connection that just ends says nothing of the command."""
    try:
        status = json.loads(verdict)
        if status.get("status") == "Success":
            return ended(out, err, 0)
        for cause in (status.get("details") or {}).get("causes") or ():
            if cause.get("reason") == "ExitCode":
                return ended(out, err, int(cause["message"]))
        why = status["message"]
    except MALFORMED:
        why = "the connection ended before it did"
    return Ended(out, err, f"did not run to its end: {one_line(why)}")
