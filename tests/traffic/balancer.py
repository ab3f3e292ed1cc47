"""A real HAProxy in front of a Service with `externalTrafficPolicy: Local`, as a cloud's balancer would be."""

# It takes 5 to 6 s to notice that a node has a pod, and 1 to 2 s to notice that it has none.
CONFIG = """
defaults
    mode http
    retries 0
    timeout connect 5s
    timeout check 5s
    timeout client 30s
    timeout server 30s
listen ingress
    bind 127.0.0.1:{port}
    option httpchk GET /healthz
    default-server check port {health_port} inter 1s rise 6 fall 2
"""
# Every address that a node of one run can get, so that health checks alone decide where requests go.
NODE_ADDRESSES = [f"10.10.0.{number}" for number in range(10, 30)]


def start(lab, service):
    """Return the balancer's address."""
    spec, port = lab.api.get("services", service)["spec"], lab.processes.free_port()
    addresses = sorted({*NODE_ADDRESSES, *(host.address for host in lab.machines.hosts.values())})
    servers = (f"    server {address} {address}:{spec['ports'][0]['nodePort']}\n" for address in addresses)
    config = lab.directory / "haproxy.cfg"
    config.write_text(CONFIG.format(port=port, health_port=spec["healthCheckNodePort"]) + "".join(servers))
    lab.processes.start("haproxy", ["haproxy", "-db", "-f", config])

    def has_checked_all():
        """Servers count as up until their first check."""
        log = lab.processes.log("haproxy").read_text()
        used = {lab.machines[node].address for node in lab.nodes_of(service)}
        return all(f"/{address} is DOWN" in log for address in set(addresses) - used)

    lab.wait_for(has_checked_all, lambda: f"HAProxy's first checks: {lab.processes.log('haproxy').read_text()}")
    return "127.0.0.1", port
