"""No real run has lost a write, so this shows that the Redis client would notice one."""

import socketserver
import threading

from lab import wait_for
from traffic.redis_client import RedisLoad


class ForgetfulRedis(socketserver.StreamRequestHandler):
    """Refuses the write of 1, and acknowledges that of 2 without keeping it."""

    def handle(self):
        for line in self.rfile:
            command, key, *_ = line.split()
            number = key.removeprefix(b"key:")
            if command == b"SET":
                self.wfile.write(b"-CLUSTERDOWN The cluster is down\r\n" if number == b"1" else b"+OK\r\n")
            else:
                self.wfile.write(b"$-1\r\n" if number in (b"1", b"2") else b"$%d\r\n%s\r\n" % (len(number), number))


def test_a_forgotten_write_is_lost_and_a_refused_one_is_not():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ForgetfulRedis) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with RedisLoad(server.server_address) as load:
            wait_for(lambda: load.tally.requests > 4, "a few writes")
        server.shutdown()

    assert (load.tally.lost, load.tally.errors) == (1, {"CLUSTERDOWN": 1})
