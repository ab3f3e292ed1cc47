"""Webhooks on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "T000-B000-never-to-be-shown"


class Chat(ThreadingHTTPServer):
    """Keeps what is posted to /json and /slack. /broken answers 500, and /slow never does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.posts, self.over = {"json": [], "slack": [], "broken": [], "slow": []}, threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.over.set()
        self.shutdown()
        self.server_close()

    def entry(self, name, **more):
        return {"url": f"http://127.0.0.1:{self.server_port}/{name}/{SECRET}", **more}

    @property
    def events(self):
        return [post["event"] for post in self.posts["json"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        name = self.path.split("/")[1]
        self.server.posts[name].append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if name == "slow":
            self.server.over.wait()
            return
        self.send_response(500 if name == "broken" else 200, self.path)
        self.end_headers()

    def log_message(self, *arguments):
        pass
