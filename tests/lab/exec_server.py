"""The part of a kubelet that runs commands in containers, for simulated nodes. They run on this machine."""

import base64
import hashlib
import json
import os
import ssl
import struct
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class ExecServer:
    """Add nodes with `**server.node_options`. A command finds its place in `HOSTNAME` and `CONTAINER`."""

    def __init__(self, lab):
        self._lab = lab
        self.missing = set()  # programs that the images lack
        self.hangs_up = False  # after the output, and before the exit status

    def __enter__(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*self._lab.control_plane.authority.issue("kubelet", hosts=["127.0.0.1"]))
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket, self._server.owner = tls.wrap_socket(self._server.socket, server_side=True), self
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        status = {"daemonEndpoints": {"kubeletEndpoint": {"Port": self._server.server_port}}}
        self.node_options = {"address": "127.0.0.1", "overrides": {"status": status}}
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *ignored):
        pass

    def do_GET(self):
        if self.headers.get("Accept", "*/*") != "*/*":
            self.send_error(406)
            return
        url, owner = urlsplit(self.path), self.server.owner
        pod, container = url.path.split("/")[-2:]
        argv = parse_qs(url.query, keep_blank_values=True)["command"]
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_SALT).encode()).digest()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest).decode())
        self.send_header("Sec-WebSocket-Protocol", self.headers["Sec-WebSocket-Protocol"])
        self.end_headers()
        self.close_connection = True
        self._send(1, b"")
        if argv[0] in owner.missing:
            message = f'OCI runtime exec failed: exec: "{argv[0]}": executable file not found in $PATH: unknown'
            self._send(3, json.dumps({"status": "Failure", "reason": "InternalError", "message": message}).encode())
            return
        environment = {"PATH": os.environ["PATH"], "HOSTNAME": pod, "CONTAINER": container}
        hangs_up, done = owner.hangs_up, subprocess.run(argv, env=environment, capture_output=True)
        self._send(1, done.stdout)
        self._send(2, done.stderr)
        failure = {
            "status": "Failure",
            "details": {"causes": [{"reason": "ExitCode", "message": str(done.returncode)}]},
        }
        if not hangs_up:
            self._send(3, json.dumps(failure if done.returncode else {"status": "Success"}).encode())

    def _send(self, channel, data):
        size = len(data) + 1
        head = struct.pack("!BB", 0x82, size) if size < 126 else struct.pack("!BBQ", 0x82, 127, size)
        self.wfile.write(head + bytes([channel]) + data)
