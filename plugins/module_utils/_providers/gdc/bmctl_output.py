"""What is worth quoting of bmctl's output. A refusal's cause stands between dumps of the whole Cluster."""

from __future__ import annotations

import re

from ..._values import one_line

# As Go prints a map, and as JSON with the two sides of the difference. Any of them may hold a secret.
_DUMPS = re.compile(r'\{map\[.*\]\}|^\s*(\{"|[AB]: |\([AB] in (old|new)\)|For more information).*', re.MULTILINE)
_LOG_TIME = re.compile(r"^\[\d{4}-[^\]]*\] ", re.MULTILINE)
_LONGEST_LINE = 100_000
_QUOTED = 1000


def gist(output: str) -> str:
    lines = "\n".join(line[:_LONGEST_LINE] for line in output.splitlines()[-200:])
    text = " ".join(_LOG_TIME.sub("", _DUMPS.sub("", lines)).split())[-_QUOTED:]
    if differing := re.search(r'^\s*[AB]: [^"\n]{0,9}"(\w{1,60})"', lines, re.MULTILINE):
        text += f" The first difference is at {differing[1]}."
    return one_line(text, _QUOTED + 100)
