"""Posts a piece of news to the user's webhooks. No receiver can fail a run, or hold it up for long."""

from __future__ import annotations

import html
import json
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

from .._errors import InputError
from .._values import Json

PATIENCE = 3.0
SILENT = f"has not answered in {PATIENCE:g}s"
_MOST_RECEIVERS = 20


@dataclass(frozen=True)
class Receiver:
    name: str
    """For messages, since all of its URL is secret."""
    url: str
    format: str

    def post(self, news: Json, open_url: Callable[..., Any]) -> str:
        """What went wrong, in words that hold nothing of the URL or of the reply."""
        # Slack reads these three as markup, and so as mentions and links.
        slack = {"text": html.escape(news["text"], quote=False), "mrkdwn": False, "unfurl_links": False}
        try:
            open_url(
                self.url,
                json.dumps(slack if self.format == "slack" else news).encode(),
                {"Content-Type": "application/json"},
                "POST",
                timeout=2 * PATIENCE,
                validate_certs=urlsplit(self.url).scheme == "https",  # Else it reads every CA for nothing.
                follow_redirects="none",
                force_basic_auth=bool(urlsplit(self.url).password),
                use_netrc=False,
            ).close()
        except HTTPError as refusal:
            return f"has answered {refusal.code}"
        except Exception as error:
            return f"cannot be reached ({type(getattr(error, 'reason', error)).__name__})"
        return ""


def parse_receivers(entries: list[Json], option: str) -> tuple[Receiver, ...]:
    if len(entries) > _MOST_RECEIVERS:
        raise InputError(f"{option} has {len(entries)} entries. Keep at most {_MOST_RECEIVERS}.")
    receivers = tuple(
        Receiver(f"entry {number} of {option}", entry["url"].strip(), entry["format"])
        for number, entry in enumerate(entries, 1)
    )
    for receiver in receivers:
        if not _is_address(receiver.url):
            raise InputError(f"The url of {receiver.name} is not an http or https address. Correct it.")
    return receivers


def _is_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        is_plain = text.isascii() and text.isprintable() and " " not in text
        return is_plain and url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def post_to_all(receivers: Sequence[Receiver], news: Json) -> Mapping[str, str]:
    """The problem of each that had one. In threads, since a socket's timeout covers no name lookup and no trickle."""
    from ansible.module_utils.urls import open_url  # Late, as it is heavy; and before the clock starts.

    problems, end = {receiver.name: SILENT for receiver in receivers}, time.monotonic() + PATIENCE

    def post(receiver: Receiver) -> None:
        problems[receiver.name] = receiver.post(news, open_url)

    threads = [threading.Thread(target=post, args=[receiver], daemon=True) for receiver in receivers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, end - time.monotonic()))
    return {name: problem for name, problem in problems.items() if problem}
