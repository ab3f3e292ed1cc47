"""A private registry with one image and a thin line, inside the sandbox. It speaks the OCI distribution protocol."""

import base64
import contextlib
import hashlib
import io
import json
import os
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lab.real import images
from lab.real.host import REGISTRY

IMAGE = f"{REGISTRY}/private/app:1"
_LOGIN = base64.b64encode(b"puller:lab-only").decode()
_OCI = "application/vnd.oci.image."
_CHUNK = 2**16


def pull_secret(name, namespace):
    config = json.dumps({"auths": {REGISTRY: {"auth": _LOGIN}}})
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson"}
    return secret | {"metadata": {"name": name, "namespace": namespace}, "stringData": {".dockerconfigjson": config}}


class Registry:
    """The image is the lab's own with `size` bytes more. `bytes_a_second` holds for each download."""

    def __init__(self, lab, size):
        self.bytes_a_second = float("inf")
        self._blobs = {}
        with tarfile.open(lab.images) as archive:
            base = archive.extractfile("layer.tar").read()
        with tarfile.open(fileobj=(ballast := io.BytesIO()), mode="w") as layer:
            images.add_file(layer, "ballast", os.urandom(size))
        self._layers = [self._store("layer.v1.tar", content) for content in (base, ballast.getvalue())]
        self.publish(images.ARCHITECTURE)

    def publish(self, architecture, with_index=True):
        """Point the tag at one build, for that architecture."""
        platform = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [layer["digest"] for layer in self._layers]}
        config = self._document("config", **platform, rootfs=rootfs, config={"Env": ["PATH=/bin"], "Cmd": images.IDLE})
        manifest = self._document("manifest", schemaVersion=2, config=config, layers=self._layers)
        index = self._document("index", schemaVersion=2, manifests=[manifest | {"platform": platform}])
        self._tag = (index if with_index else manifest)["digest"]

    def find(self, reference):
        """Return the digest, media type and content for a digest or the tag."""
        digest = self._tag if reference == IMAGE.rpartition(":")[2] else reference
        return (digest, *self._blobs[digest]) if digest in self._blobs else None

    def __enter__(self):
        host, port = REGISTRY.split(":")
        self._server = ThreadingHTTPServer((host, int(port)), _Handler)
        self._server.registry = self
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def _document(self, kind, **fields):
        return self._store(f"{kind}.v1+json", json.dumps(fields).encode())

    def _store(self, kind, content):
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        self._blobs[digest] = (_OCI + kind, content)
        return {"mediaType": _OCI + kind, "digest": digest, "size": len(content)}


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """Return the content that the headers announce."""
        found = self.server.registry.find(self.path.partition("?")[0].rpartition("/")[2])
        status = 401 if self.headers.get("Authorization") != f"Basic {_LOGIN}" else 200 if found else 404
        digest, media_type, content = found if status == 200 else ("", "application/json", b"{}")
        self.send_response(status)
        headers = {"Content-Type": media_type, "Content-Length": len(content), "Docker-Content-Digest": digest}
        for name, value in (headers | {"WWW-Authenticate": 'Basic realm="lab"'}).items():
            self.send_header(name, str(value))
        self.end_headers()
        return content

    def do_GET(self):
        content, began = self.do_HEAD(), time.monotonic()
        with contextlib.suppress(ConnectionError):  # The pull was called off.
            for sent in range(0, len(content), _CHUNK):
                time.sleep(max(0, began + sent / self.server.registry.bytes_a_second - time.monotonic()))
                self.wfile.write(content[sent : sent + _CHUNK])

    def log_message(self, *arguments):
        pass
