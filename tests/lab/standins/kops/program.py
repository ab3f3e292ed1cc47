"""The `kops` executable: it hands its arguments to the stand-in, through the socket that lies beside it."""

import marshal
import os
import socket
import sys

with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(sys.argv[0] + ".socket")
    with connection.makefile("rwb") as stream:
        marshal.dump((sys.argv[1:], sys.stdin.read() if "-" in sys.argv else "", dict(os.environ)), stream)
        stream.flush()
        code, output, log = marshal.load(stream)
sys.stdout.write(output)
sys.stderr.write(log)
sys.exit(code)
