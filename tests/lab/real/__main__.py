import sys

from lab.real import sandbox

sys.exit(sandbox.main(sys.argv[1:]))
