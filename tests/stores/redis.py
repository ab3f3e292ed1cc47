"""Redis Cluster; and Redis with a Sentinel in each pod, behind a password and mutual TLS."""

import contextlib
import re
import ssl

from lab.manifests import service, statefulset
from traffic import apps, scenarios
from traffic.redis_client import Cluster, Connection, RedisError

from stores.base import POD_IP, POD_NAME, RefusedError, Store

PASSWORD = "it's a $ecret"
SETTINGS = {
    "REDIS_PASSWORD": PASSWORD,
    "REDIS_TLS_ENABLED": "yes",
    "REDIS_TLS_CA_FILE": "/tls/ca.crt",
    "REDIS_TLS_CERT_FILE": "/tls/tls.crt",
    "REDIS_TLS_KEY_FILE": "/tls/tls.key",
}
# As charts do it: a pod asks the Sentinels who the master is, and with no answer the first pod is.
START = """
ask="redis-cli --tls --cacert /tls/ca.crt --cert /tls/tls.crt --key /tls/tls.key -h $WATCHERS_SERVICE_HOST -p 26379"
until master=$(timeout 3 $ask sentinel get-master-addr-by-name shop | head -n 1); [ "$master" ]; do
    [ "$POD_NAME" = cache-0 ] && [ $((tries += 1)) -gt 2 ] && master=$POD_IP && break
    sleep 1
done
tls="--port 0 --tls-replication yes --tls-ca-cert-file /tls/ca.crt"
tls="$tls --tls-cert-file /tls/tls.crt --tls-key-file /tls/tls.key"
"""
SERVER = """
[ "$master" = "$POD_IP" ] || follow="--replicaof $master 6379"
exec redis-server --dir /data --appendonly yes --tls-port 6379 $tls $follow \
    --requirepass "$REDIS_PASSWORD" --masterauth "$REDIS_PASSWORD"
"""
SENTINEL = """
cat > /tmp/sentinel.conf <<END
sentinel myid $(echo $POD_NAME | sha1sum | cut -c 1-40)
sentinel monitor shop $master 6379 2
sentinel auth-pass shop "$REDIS_PASSWORD"
sentinel down-after-milliseconds shop 5000
sentinel failover-timeout shop 20000
END
exec redis-server /tmp/sentinel.conf --sentinel --protected-mode no --tls-port 26379 $tls
"""


@contextlib.contextmanager
def _refusals():
    try:
        yield
    except RedisError as error:
        raise RefusedError(str(error).split()[0]) from None


class RedisCluster(Store):
    workload = "redis"
    leaders = 3

    def manifests(self):
        return apps.redis()

    def form(self):
        self._seed = scenarios.form_redis_cluster(self.lab)
        self._cluster = Cluster(self._seed)

    def is_whole(self):
        return "cluster_state:ok" in Connection(self._seed).call("CLUSTER", "INFO")

    def write(self, number):
        with _refusals():
            self._cluster.call("SET", f"key:{number}", "1")

    def missing(self, numbers):
        with _refusals():
            return [number for number in numbers if self._cluster.call("GET", f"key:{number}") is None]

    def elections(self):
        return int(re.search(r"cluster_current_epoch:(\d+)", Connection(self._seed).call("CLUSTER", "INFO"))[1])


class RedisSentinel(Store):
    workload = "cache"
    _master = None

    def manifests(self):
        secret, volume, (authority, *own) = self.certificates()
        self._tls = ssl.create_default_context(cafile=authority)
        self._tls.check_hostname = False
        self._tls.load_cert_chain(*own)

        def container(script, port):
            return {
                "command": ["sh", "-c", START + script],
                "env": [POD_IP, POD_NAME, *({"name": name, "value": value} for name, value in SETTINGS.items())],
                "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1, "timeoutSeconds": 5},
            }

        pods = statefulset(
            "cache",
            3,
            storage="lab",
            spec={"podManagementPolicy": "OrderedReady"},
            volumes=[volume],
            container=container(SERVER, 6379),
            pod_spec=apps.spread("cache"),
        )
        containers = pods["spec"]["template"]["spec"]["containers"]
        containers.insert(0, containers[0] | container(SENTINEL, 26379) | {"name": "sentinel"})
        # A Service named redis sets REDIS_PORT to a URL in every pod.
        services = (service(name, app="cache", port=26379, target_port=26379) for name in ("watchers", "redis"))
        return [secret, *services, pods]

    def _sentinel(self, *words):
        with _refusals():
            return Connection(self.service_address("watchers"), self._tls).call("SENTINEL", *words, "shop")

    def _state(self):
        words = self._sentinel("master")
        return dict(zip(words[::2], words[1::2], strict=True))

    def _call(self, *words):
        """After any error it asks a Sentinel again."""
        connection, self._master = self._master, None
        with _refusals():
            if not connection:
                host, port = self._sentinel("get-master-addr-by-name")
                connection = Connection((host, int(port)), self._tls)
                connection.call("AUTH", f'"{PASSWORD}"')
            reply = connection.call(*words)
        self._master = connection
        return reply

    def is_whole(self):
        return self._call("INFO", "replication").count("state=online") == 2 and self._state()["flags"] == "master"

    def write(self, number):
        self._call("SADD", "numbers", str(number))

    def missing(self, numbers):
        self._master = None
        return set(numbers) - set(map(int, self._call("SMEMBERS", "numbers")))

    def elections(self):
        return int(self._state()["config-epoch"])
