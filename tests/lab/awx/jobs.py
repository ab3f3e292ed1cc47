"""Job templates and workflows, run through the real `ansible-runner` with AWX's own credential injectors."""

import itertools
import json
import os
import shutil
import tempfile
import threading
from pathlib import Path
from unittest import mock

import ansible_runner
from awx_plugins.credentials import plugins as built_in
from awx_plugins.interfaces import _temporary_private_container_api as container
from awx_plugins.interfaces._temporary_private_api import ManagedCredentialType
from awx_plugins.interfaces._temporary_private_credential_api import Credential
from awx_plugins.interfaces._temporary_private_inject_api import inject_credential

from lab.runs import ROOT, callbacks, environment, processes_of

# Bytecode comes along, which saves each job a second, but not what another run is just writing.
_NOT_THE_PROJECT = shutil.ignore_patterns(".*", "tests", "build", "docs", "*.pyc.*")
_IDS = itertools.count(1)


class Job:
    """One job, with a copy of the checkout and a home that no other job sees and that ends with it.

    `credentials` maps the name of a type, built in or configured, to its inputs. `prepare` gets the job's environment.
    """

    def __init__(self, lab, awx, template, hosts, credentials, extra_vars=None, prepare=None, limit="all", **options):
        self._lab, self.lines, self._cancel = lab, [], threading.Event()
        self.name, self.artifacts = template["name"], {}
        self._directory = directory = Path(tempfile.mkdtemp(prefix="job-", dir=lab.directory))
        shutil.copytree(ROOT, directory / "project", symlinks=True, ignore=_NOT_THE_PROJECT)
        (directory / "env").mkdir()
        env = environment(directory) | callbacks(os.devnull) | lab.environment()
        with mock.patch.object(container, "CONTAINER_ROOT", str(directory)):
            for kind, inputs in credentials.items():
                inject_credential(_credential_type(awx, kind), Credential(inputs), env, {}, [], str(directory))
        if prepare:
            prepare(env)
        own = {"awx_user_name": "ana", "awx_job_id": next(_IDS), "awx_job_template_name": self.name}
        self._thread, self._runner = ansible_runner.run_async(
            private_data_dir=str(directory),
            playbook=template["playbook"],
            inventory={"clusters": {"hosts": hosts}, **options.pop("groups", {})},
            extravars=own | json.loads(template.get("extra_vars") or "{}") | (extra_vars or {}),
            envvars=env,
            limit=limit,
            event_handler=self._take,
            cancel_callback=self._cancel.is_set,
            settings={"pexpect_timeout": 0.2},
            quiet=True,
            **options,
        )

    def __repr__(self):
        return f"<{self.name}: {self._runner.status}>\n{self.output[-8000:]}"

    @property
    def output(self):
        return "\n".join(self.lines)

    @property
    def status(self):
        """Wait for the end."""
        self._thread.join()
        self._lab.wait_for(lambda: not processes_of(self._directory), "the job's processes to end")
        shutil.rmtree(self._directory, ignore_errors=True)
        return self._runner.status

    def succeeded(self):
        assert self.status == "successful", self
        return self

    def cancel_at(self, text):
        try:
            self._lab.wait_for(lambda: text in self.output or not self._thread.is_alive(), lambda: repr(self), 400)
        finally:
            self._cancel.set()

    def _take(self, event):
        self.lines.append(event.get("stdout", ""))
        if event["event"] == "playbook_on_stats":
            self.artifacts = event["event_data"]["artifact_data"]


class Sliced:
    """A job template with slices: AWX makes it a workflow of the same name, whose jobs run side by side.

    It deals out all hosts in the order of their names, `machines` too, and only Ansible applies the limit.
    """

    def __init__(self, slices, lab, awx, template, hosts, credentials, extra_vars=None, machines=(), **options):
        names, self.jobs = sorted([*hosts, *machines]), []
        extra_vars = (extra_vars or {}) | {"awx_workflow_job_name": template["name"]}
        for dealt in (names[offset::slices] for offset in range(min(slices, len(names)))):
            own = {name: hosts[name] for name in dealt if name in hosts}
            groups = {"machines": {"hosts": {name: {} for name in dealt if name in machines}}}
            self.jobs.append(Job(lab, awx, template, own, credentials, extra_vars, groups=groups, **options))

    def __repr__(self):
        return "\n".join(map(repr, self.jobs))

    @property
    def status(self):
        return "successful" if {job.status for job in self.jobs} == {"successful"} else "failed"

    @property
    def artifacts(self):
        """Of those with one name, the last stays."""
        return {name: value for job in self.jobs for name, value in job.artifacts.items()}


def _credential_type(awx, name):
    if hasattr(built_in, name):
        return getattr(built_in, name)
    stored = awx.named(name)
    return ManagedCredentialType(
        namespace=name, name=name, kind="cloud", inputs=stored["inputs"], injectors=stored["injectors"], managed=False
    )


def answered(awx, template, **answers):
    """Return a survey's extra variables. What is not answered comes as empty text."""
    questions = {item["variable"]: item for item in awx.surveys[template["id"]]["spec"]}
    given = {f"nodepool_survey_{name}": value for name, value in answers.items()}
    assert given.keys() <= questions.keys()
    return dict.fromkeys(questions, "") | given


def walk(awx, workflow, start_job, extra_vars, approve):
    """Follow the workflow as AWX does. Return each node's identifier with its job, or with the approval's answer."""
    nodes, extra_vars = awx.nodes_of(workflow), json.loads(workflow["extra_vars"]) | extra_vars
    children = [child for node in nodes for way in ("success", "failure") for child in awx.linked(node, f"{way}_nodes")]
    following, artifacts, path = [node for node in nodes if node not in children], {}, {}
    while following:
        (node,) = following
        template = awx.objects[node["unified_job_template"]]
        if template["type"] == "job_template":
            asks = template["ask_job_slice_count_on_launch"] and "job_slice_count" in node
            template = template | {"job_slice_count": int(node["job_slice_count"]) if asks else 1}
            variables = node.get("extra_data", {}) | artifacts | extra_vars
            outcome = start_job(node["identifier"], template, variables | {"awx_workflow_job_name": workflow["name"]})
            passed = outcome.status == "successful"
            artifacts |= outcome.artifacts
        else:
            outcome = passed = approve(node["identifier"])
        path[node["identifier"]] = outcome
        following = awx.linked(node, "success_nodes" if passed else "failure_nodes")
    return path
