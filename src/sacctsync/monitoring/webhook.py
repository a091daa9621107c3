"""Messages for an incoming webhook of Slack or Mattermost."""

import contextlib
import json
import queue
import socket
import threading
import urllib.error
import urllib.request
from typing import Any

from sacctsync.config.service_settings import Webhook, read_url
from sacctsync.errors import SyncError
from sacctsync.monitoring.summary import RunSummary
from sacctsync.render.plan.entries import change_lines, first, hand_edit_lines, printable

# A code block stops markup, but not a backtick, nor Slack's <!channel> and <url|link>. The two services read
# escapes differently, so these characters are replaced with ones that look alike.
_INERT = str.maketrans(
    {
        "`": "'",
        "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
        ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
        "@": "\N{FULLWIDTH COMMERCIAL AT}",
        "&": "\N{FULLWIDTH AMPERSAND}",
    }
)
_TURNED = {"ok": "sacctsync is ok again", "held": "sacctsync needs a person", "failing": "sacctsync is failing"}


def message(summary: RunSummary, announced: str) -> str:
    """Only our own words and numbers stand outside the code block. It all fits Slack's 4,000 characters."""
    turned = summary.health != announced
    problems = [line.strip() for problem in summary.problems for line in problem.splitlines()] if turned else []
    origin = f"run {summary.run_id} on {socket.gethostname()}"
    if commit := summary.revision.commit:
        origin += f", commit {commit[:12]}"
    held = [item.change for item in summary.held] if turned else []
    hand_edits = first([f"hand edit of {line}" for line in hand_edit_lines([*summary.made, *held])], 3, 225)
    lines = [
        *first(list(map(printable, problems + summary.impact)), 5, 300),
        *first(change_lines(summary.news), 9 if hand_edits else 14, 150),
        *hand_edits,
        printable(origin),
    ]
    block = "\n".join(lines).replace("->", "\N{RIGHTWARDS ARROW}").translate(_INERT)
    return f"{_TURNED[summary.health] if turned else 'sacctsync'}: {summary.counts}.\n```\n{block}\n```"


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and lose the message without a word."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


def send(webhook: Webhook, text: str) -> None:
    url, results = read_url(webhook), queue.SimpleQueue[str]()
    # In a thread, since a socket's time limit covers neither the name look-up nor an answer that trickles.
    threading.Thread(target=lambda: results.put(_post(url, text, webhook.timeout)), daemon=True).start()
    problem = f"no answer in {webhook.timeout} s"
    with contextlib.suppress(queue.Empty):
        problem = results.get(timeout=webhook.timeout)
    if problem:
        raise SyncError(problem)


def _post(url: str, text: str, timeout: int) -> str:
    """What went wrong, in words that cannot hold the URL."""
    try:
        request = urllib.request.Request(url, json.dumps({"text": text}).encode(), {"Content-Type": "application/json"})
        urllib.request.build_opener(_NoRedirects).open(request, timeout=timeout + 1).close()
    except urllib.error.HTTPError as error:
        error.close()
        return f"the server answered with status {error.code}"
    except Exception as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        return getattr(cause, "strerror", None) or type(cause).__name__
    return ""
