"""A real admission webhook, served over TLS on loopback."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lab.api import ApiError


class Webhook:
    """Fail-closed, for the pods of one namespace. `judge(request)` gives None to allow, or (code, message) to deny."""

    def __init__(self, lab, name, resource, judge, namespace="default"):
        self._lab, self._name, self._resource, self._judge, self._namespace = lab, name, resource, judge, namespace
        self._is_called = threading.Event()

    def __enter__(self):
        webhook, authority = self, self._lab.control_plane.authority

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
                body = json.dumps(webhook._review(request)).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*authority.issue(self._name, hosts=["127.0.0.1"]))
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        bundle = base64.b64encode(authority.cert_file.read_bytes()).decode()
        target = {"url": f"https://127.0.0.1:{self._server.server_port}/", "caBundle": bundle}
        self._lab.api.create(configuration(self._name, target, [self._resource, "podtemplates"], self._namespace))
        self._lab.wait_for(self._is_active, "the API server to call the webhook")
        return self

    def __exit__(self, *_):
        self._lab.api.delete("validatingwebhookconfigurations", self._name)
        self._server.shutdown()
        self._server.server_close()

    def _is_active(self):
        probe = {"metadata": {"name": "probe"}, "template": {"spec": {"containers": [{"name": "a", "image": "a"}]}}}
        try:
            path = f"/api/v1/namespaces/{self._namespace}/podtemplates"
            self._lab.api.request("POST", path, probe, query={"dryRun": "All"})
        except ApiError:
            return False
        return self._is_called.is_set()

    def _review(self, request):
        self._is_called.set()
        denial = None if request["resource"]["resource"] == "podtemplates" else self._judge(request)
        response = {"uid": request["uid"], "allowed": denial is None}
        if denial:
            response["status"] = {"code": denial[0], "message": denial[1]}
        return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def configuration(name, target, resources, namespace="default"):
    webhook = {
        "name": f"{name}.lab.test",
        "clientConfig": target,
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": resources}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "failurePolicy": "Fail",
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 30,
    }
    header = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    return header | {"metadata": {"name": name}, "webhooks": [webhook]}
