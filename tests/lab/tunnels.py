"""The proxies that a kubeconfig can name: HTTP CONNECT (RFC 9110), with or without TLS, and SOCKS5 (RFC 1928)."""

import base64
import contextlib
import http.client
import select
import socket
import socketserver
import ssl
import threading
from urllib.parse import quote


class Tunnel(socketserver.ThreadingTCPServer):
    """Whatever address a client asks for, it gets the lab's API server. `asked` lists those addresses."""

    daemon_threads = True

    def __init__(self, lab, scheme, login=None):
        super().__init__(("127.0.0.1", 0), None)
        self._plane, self._scheme, self._login, self.asked = lab.control_plane, scheme, login, []
        user = "{}:{}@".format(*(quote(part, safe="") for part in login)) if login else ""
        self.url = f"{scheme}://{user}127.0.0.1:{self.server_address[1]}"
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(*self._plane.authority.issue("tunnel", hosts=["127.0.0.1"]))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, address):
        with contextlib.suppress(OSError, ValueError):
            client = self._tls.wrap_socket(client, server_side=True) if self._scheme == "https" else client
            with client, client.makefile("rb") as stream:
                if (self._socks if self._scheme == "socks5" else self._connect)(stream, client.sendall):
                    self._relay(client)

    def _connect(self, stream, send):
        _method, target, _version = stream.readline().decode().split()
        given = http.client.parse_headers(stream)["Proxy-Authorization"]
        if self._login and given != "Basic " + base64.b64encode(":".join(self._login).encode()).decode():
            send(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            return False
        self.asked.append(target.rpartition(":")[0])
        send(b"HTTP/1.1 200 Connection established\r\n\r\n")
        return True

    def _socks(self, stream, send):
        def counted():
            return stream.read(int.from_bytes(stream.read(1)))

        stream.read(1)
        method = b"\2" if self._login else b"\0"
        if method not in counted():
            send(b"\5\xff")
            return False
        send(b"\5" + method)
        if self._login:
            stream.read(1)
            is_known = (counted().decode(), counted().decode()) == self._login
            send(b"\1\0" if is_known else b"\1\1")
            if not is_known:
                return False
        is_name = stream.read(4).endswith(b"\3")
        self.asked.append(counted().decode() if is_name else socket.inet_ntoa(stream.read(4)))
        stream.read(2)
        send(b"\5\0\0\1" + bytes(6))
        return True

    def _relay(self, client):
        with socket.create_connection((self._plane.address, self._plane.port)) as server:
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    (server if source is client else client).sendall(data)
