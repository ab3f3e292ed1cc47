"""Command-line programs whose work is done inside the lab's process."""

import json
import socketserver
import sys
import threading

CLIENT = """#!{python} -IS
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as lab:
    lab.connect({address!r})
    call = {{"argv": sys.argv[1:], "cwd": os.getcwd(), "host": os.environ.get("LAB_HOST")}}
    lab.sendall(json.dumps(call).encode() + b"\\n")
    status, output = json.load(lab.makefile())
print(output, file=sys.stderr if status else sys.stdout)
sys.exit(status)
"""


class Refusal(Exception):
    """Ends a program with status 1 and this message."""


class Program:
    """An executable at `path` that prints what `main(argv, cwd, host)` returns."""

    def __init__(self, lab, path, main):
        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                try:
                    answer = [0, main(**json.loads(self.rfile.readline()))]
                except Refusal as refusal:
                    answer = [1, str(refusal)]
                except Exception as error:
                    lab.errors.append(error)
                    answer = [2, repr(error)]
                self.connection.sendall(json.dumps(answer).encode())

        address = f"\0lab-program-{lab.processes.free_port()}"
        self._server = socketserver.ThreadingUnixStreamServer(address, Handler)
        self._server.daemon_threads = True
        self._server.handle_error = lambda *_: None  # its caller was killed
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        self.path = write_script(path, CLIENT.format(python=sys.executable, address=address))

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path
