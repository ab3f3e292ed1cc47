"""Runs Magnum's own API and conductor on SQLite, with a driver that only takes notes. Needs a Python with Magnum.

Under /lab/ the stand-in reads and writes the database, as a real driver's periodic task would.
"""

import functools
import json
import socketserver
import sys
import threading
import uuid
from pathlib import Path
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import oslo_messaging
from magnum.api import app
from magnum.common import context, rpc, service
from magnum.conductor.handlers import cluster_conductor, nodegroup_conductor
from magnum.conf import CONF
from magnum.db import api as database
from magnum.db.sqlalchemy import models
from magnum.drivers.common.driver import Driver
from magnum.objects.base import MagnumObjectSerializer
from sqlalchemy import create_engine

PORT, DIRECTORY, PROJECT, USER = sys.argv[1:]
DATABASE = f"sqlite:///{DIRECTORY}/magnum.sqlite"
OWNER = {"project_id": PROJECT, "user_id": USER}
LOCK = threading.RLock()  # The stand-in must not see half of what the conductor does.
chosen = []


class StubDriver:
    def get_scale_manager(self, *arguments):
        return None

    def create_nodegroup(self, request_context, cluster, nodegroup):
        pass

    update_nodegroup = create_nodegroup

    def delete_nodegroup(self, request_context, cluster, nodegroup):
        nodegroup.save()

    def resize_cluster(self, request_context, cluster, manager, count, nodes_to_remove, nodegroup):
        chosen.extend(nodes_to_remove or ())


class Behind:
    def __init__(self):
        self._db, self._context = database.get_instance(), context.make_admin_context(all_tenants=True)

    def reset(self, cluster):
        chosen.clear()
        with create_engine(DATABASE).begin() as connection:
            for table in reversed(models.Base.metadata.sorted_tables):
                connection.execute(table.delete())
        template = {"uuid": str(uuid.uuid4()), "name": "lab", "image_id": "fedora-coreos", "coe": "kubernetes"}
        self._db.create_cluster_template(template | OWNER | {"server_type": "vm", "cluster_distro": "ubuntu"})
        self._uuid = self._db.create_cluster(cluster | OWNER | {"cluster_template_id": template["uuid"]}).uuid

    def state(self):
        groups = self._db.list_cluster_nodegroups(self._context, self._uuid)
        cluster = self._db.get_cluster_by_uuid(self._context, self._uuid)
        return {"cluster": cluster.as_dict(), "groups": [group.as_dict() for group in groups], "chosen": chosen}

    def save_cluster(self, fields):
        self._db.update_cluster(self._uuid, fields)

    def add(self, row):
        self._db.create_nodegroup(row | {"cluster_id": self._uuid, "project_id": PROJECT})

    def save(self, name, fields):
        self._db.update_nodegroup(self._uuid, self._id(name), fields)

    def destroy(self, name):
        self._db.destroy_nodegroup(self._uuid, self._id(name))

    def _id(self, name):
        return self._db.get_nodegroup_by_name(self._context, self._uuid, name).id


def locked(handler, *names):
    def call(method, *arguments, **options):
        with LOCK:
            return method(*arguments, **options)

    for name in names:
        setattr(handler, name, functools.partial(call, getattr(handler, name)))
    return handler


class Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *arguments):
        pass


def main():
    settings = Path(DIRECTORY, "magnum.conf")
    settings.write_text(
        f"[DEFAULT]\ntransport_url = fake://\n[database]\nconnection = {DATABASE}\n"
        "[oslo_messaging_notifications]\ndriver = noop\n"
    )
    service.prepare_service(["magnum", "--config-file", str(settings)])
    rpc.init(CONF)
    models.Base.metadata.create_all(create_engine(DATABASE))
    Driver.get_driver = Driver.get_driver_for_cluster = staticmethod(lambda *arguments: StubDriver())
    handlers = [
        locked(cluster_conductor.Handler(), "cluster_resize"),
        locked(nodegroup_conductor.Handler(), "nodegroup_create", "nodegroup_update", "nodegroup_delete"),
    ]
    target = oslo_messaging.Target(topic=CONF.conductor.topic, server="lab")
    rpc.get_server(target, handlers, MagnumObjectSerializer()).start()
    magnum, behind = app.setup_app(), Behind()

    def application(environment, start_response):
        if not environment["PATH_INFO"].startswith("/lab/"):
            return magnum(environment, start_response)
        arguments = json.loads(environment["wsgi.input"].read(int(environment["CONTENT_LENGTH"])))
        with LOCK:
            body = json.dumps(getattr(behind, environment["PATH_INFO"].removeprefix("/lab/"))(**arguments), default=str)
        start_response("200 OK", [("Content-Type", "application/json")])
        return [body.encode()]

    server = make_server("127.0.0.1", int(PORT), application, Server, QuietHandler)
    print("listening", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
