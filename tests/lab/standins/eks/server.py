"""moto's server on loopback, behind what it lacks at the door: a login, IAM, faults, and the calls it does not know."""

import io
import json
import re
import threading
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import parse_qsl, unquote, urlencode

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

KEY, SECRET = "AKIALABMIGRATOR00001", "lab/secret/of/the/migrator/0123456789abc"

_GROUPS = "/clusters/[^/]+/node-groups"
_EKS_ACTIONS = {
    "GET /clusters/[^/]+": "DescribeCluster",
    f"GET {_GROUPS}": "ListNodegroups",
    f"POST {_GROUPS}": "CreateNodegroup",
    f"GET {_GROUPS}/[^/]+": "DescribeNodegroup",
    f"DELETE {_GROUPS}/[^/]+": "DeleteNodegroup",
    f"POST {_GROUPS}/[^/]+/update-config": "UpdateNodegroupConfig",
    "GET /clusters/[^/]+/updates": "ListUpdates",
    "GET /clusters/[^/]+/updates/.+": "DescribeUpdate",
    "GET /clusters/[^/]+/access-entries/.+": "DescribeAccessEntry",
    "POST /tags/.+": "TagResource",
    "DELETE /tags/.+": "UntagResource",
}


@dataclass
class Call:
    action: str  # as IAM names it
    fields: dict

    @property
    def is_write(self):
        return not re.search(":(Describe|List|Get)", self.action)


@cache
def _moto():
    return DomainDispatcherApplication(create_backend_app)


class _Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        """Clients get killed."""


class Server:
    def __init__(self, account, groups, lock, errors):
        self.calls = []
        self.allowed, self.denied = ["*"], []  # IAM actions, with globs
        self.quotas = {"L-6D54EA21": 30, "L-BD136A63": 450, "L-1216C47A": 512, "L-34B43A08": 512}
        self.intercept_write = lambda what, carry_out: carry_out()
        self._account, self._groups, self._lock, self._errors = account, groups, lock, errors
        self._faults = []
        self._http = make_server("127.0.0.1", 0, self._serve, threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        self._http.shutdown()

    @property
    def writes(self):
        return [call for call in self.calls if call.is_write]

    def sent(self, action):
        return [call.fields for call in self.calls if call.action.endswith(f":{action}")]

    def fail(self, action, status, code, times=1, after=False):
        """Answer the next such calls with an error; with `after`, once they have taken effect."""
        self._faults += [(action, status, code, after)] * times

    def _serve(self, environ, start_response):
        request = Request(environ)
        data = request.get_data()
        key, service = re.search(r"Credential=([^/]+)/\d+/[^/]+/([^/]+)", request.headers["Authorization"]).groups()
        call = _parse(request, data, service)

        def answer():
            self.calls.append(call)
            try:
                with self._lock:
                    return self._answer(request, data, call, key)
            except Exception as error:
                self._errors.append(error)
                return _error(call, 400, "LabError", repr(error))

        response = self.intercept_write(call.action, answer) if call.is_write else answer()
        return (response or Response(status=503))(environ, start_response)

    def _answer(self, request, data, call, key):
        def matches(patterns):
            return any(fnmatchcase(call.action, pattern) for pattern in patterns)

        if key != KEY:
            return _error(call, 403, "UnrecognizedClientException", "The security token in the request is invalid.")
        if matches(self.denied) or not matches(self.allowed):
            code = {"ec2": "UnauthorizedOperation", "eks": "AccessDeniedException"}.get(call.action[:3], "AccessDenied")
            return _error(call, 403, code, f"User: migrator is not authorized to perform: {call.action}")
        fault = next((fault for fault in self._faults if call.action.endswith(f":{fault[0]}")), None)
        if fault:
            self._faults.remove(fault)
        response = self._own(request, call) or self._forward(request, data, call) if not fault or fault[3] else None
        return _error(call, *fault[1:3], "a fault on demand") if fault else response

    def _own(self, request, call):
        """The calls that moto does not have."""
        updates, last = self._groups.updates.get(request.args.get("nodegroupName"), {}), request.path.rpartition("/")[2]
        if call.action == "eks:ListUpdates":
            return _json({"updateIds": list(updates)})
        if call.action == "eks:DescribeUpdate":
            return _json({"update": updates[last]}) if last in updates else _missing(call)
        if call.action == "eks:DescribeAccessEntry":
            role = unquote(request.path).partition("/access-entries/")[2]
            return (
                _json({"accessEntry": {"principalArn": role}})
                if role in self._groups.access_entries
                else _missing(call)
            )
        if call.action == "servicequotas:GetServiceQuota":
            return _json({"Quota": {"Value": self.quotas[call.fields["QuotaCode"]]}})
        return None

    def _forward(self, request, data, call):
        if call.action == "autoscaling:DescribeAutoScalingGroups":
            data = urlencode(call.fields | {"MaxRecords": self._groups.page_size}).encode()
        elif call.action == "ec2:CreateLaunchTemplate":
            if any(value.startswith("aws:") for key, value in call.fields.items() if key.endswith(".Key")):
                return _error(call, 400, "InvalidParameterValue", "Tag keys starting with 'aws:' are reserved")
            # moto would put the template's own tags among those that it gives to instances.
            data = urlencode({key: item for key, item in call.fields.items() if not key.startswith("TagSpec")}).encode()
        self._groups.body = call.fields
        own = {
            "wsgi.input": io.BytesIO(data),
            "CONTENT_LENGTH": str(len(data)),
            "HTTP_X_MOTO_ACCOUNT_ID": self._account.id,
        }
        environ = {key: value for key, value in request.environ.items() if not key.startswith("werkzeug.")}
        return Response.from_app(_moto(), environ | own, buffered=True)


def _parse(request, data, service):
    if service == "eks":
        line = f"{request.method} {request.path}"
        action = next((action for route, action in _EKS_ACTIONS.items() if re.fullmatch(route, line)), line)
        return Call(f"eks:{action}", json.loads(data or "{}"))
    if target := request.headers.get("X-Amz-Target"):
        return Call(f"{service}:{target.rpartition('.')[2]}", json.loads(data))
    fields = dict(parse_qsl(data.decode(), keep_blank_values=True))
    return Call(f"{service}:{fields['Action']}", fields)


def _json(body, status=200, headers=None):
    return Response(json.dumps(body), status, headers, content_type="application/json")


def _missing(call):
    return _error(call, 404, "ResourceNotFoundException", "The specified resource could not be found.")


def _error(call, status, code, message):
    """In the protocol of the call's service."""
    if call.action.startswith(("eks", "servicequotas")):
        return _json({"__type": code, "message": message}, status, {"x-amzn-ErrorType": code})
    error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    body = (
        f"<Response><Errors>{error}</Errors></Response>"
        if call.action[:3] == "ec2"
        else f"<ErrorResponse>{error}</ErrorResponse>"
    )
    return Response(body, status, content_type="text/xml")
