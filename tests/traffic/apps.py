"""The workloads under load."""

from lab.manifests import budget, deployment, service, statefulset
from lab.objects import HOSTNAME
from lab.real import images

SLOW_SECONDS = 2
REDIS_PODS = [f"redis-{ordinal}" for ordinal in range(6)]
NGINX = f"""
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off;
pid /tmp/nginx.pid;
events {{}}
http {{
    access_log off;
    server {{
        listen 8080;
        location / {{ echo done; }}
        location /slow {{ echo_sleep {SLOW_SECONDS}; echo done; }}
    }}
}}
"""


def spread(app):
    """Prefer a node of its own for each pod, which gives a node-by-node drain its best chance."""
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOSTNAME}
    preferences = [{"weight": 100, "podAffinityTerm": term}]
    return {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferences}}}


def _nginx(name, replicas, *, graceful, start_seconds=0, service_spec=None, gate=None):
    start = f'sleep {start_seconds} && echo "$CONFIG" > /tmp/nginx.conf && exec nginx -e stderr -c /tmp/nginx.conf'
    container = {
        "command": ["sh", "-c", start],
        "env": [{"name": "CONFIG", "value": NGINX}],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5},
        "lifecycle": {"preStop": {"sleep": {"seconds": 5}}} if graceful else None,
    }
    image = images.APP_STOPPED_BY_SIGQUIT if graceful else images.APP
    pod_spec = spread(name) | {"readinessGates": gate and [{"conditionType": gate}]}
    pods = deployment(name, replicas, image=image, cpu="20m", container=container, pod_spec=pod_spec)
    return [pods, service(name, spec=service_spec)]


def http_apps():
    local = {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    return {
        "single": _nginx("single", 1, graceful=True),
        "slow-start": _nginx("slow-start", 1, graceful=True, start_seconds=10),
        "triple": _nginx("triple", 3, graceful=True),
        "ingress": _nginx("ingress", 1, graceful=True, service_spec=local),
        "abrupt": _nginx("abrupt", 1, graceful=False),
        "abrupt-budget": [*_nginx("abrupt-budget", 2, graceful=False), budget("abrupt-budget", min_available=1)],
    }


def targeted_apps():
    """Behind a balancer that sends to their pods directly."""
    google, amazon = "cloud.google.com/load-balancer-neg-ready", "target-health.elbv2.k8s.aws/k8s-default-alb"
    return {
        "neg": _nginx("neg", 1, graceful=True, gate=google),
        "alb": _nginx("alb", 1, graceful=False, gate=amazon),
        "alb-budget": [*_nginx("alb-budget", 2, graceful=True, gate=amazon), budget("alb-budget", min_available=1)],
    }


def redis():
    settings = "--dir /data --appendonly yes --protected-mode no --cluster-enabled yes --cluster-node-timeout 5000"
    container = {
        "command": ["redis-server", *settings.split(), "--cluster-announce-ip", "$(POD_IP)"],
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "readinessProbe": {"tcpSocket": {"port": 6379}, "periodSeconds": 1, "timeoutSeconds": 5},
    }
    pods = statefulset("redis", len(REDIS_PODS), storage="lab", container=container, pod_spec=spread("redis"))
    return [pods, service("redis", port=6379, target_port=6379)]
