import re
import time

import pytest

from sacctsync.config.service_settings import Webhook
from sacctsync.errors import SyncError
from sacctsync.monitoring.publisher import Publisher
from sacctsync.monitoring.summary import RunSummary
from sacctsync.monitoring.webhook import message, send
from sacctsync.run.inputs import Inputs
from tests.daemon.running import free_port


def test_foreign_text_is_neither_markup_nor_a_mention():
    text = message(RunSummary("1", 0, error="```\n<!channel> @here <@U1> &lt;!all&gt; \x1b[0m" + "x" * 9000), "ok")
    headline, opening, *inside, closing = text.splitlines()
    assert (headline, opening, closing) == ("sacctsync is failing: the run did not finish.", "```", "```")
    assert "channel" in inside[1]
    assert not re.search(r"[`<>@&\x1b]", "".join(inside))
    assert len(text) < 4000


@pytest.mark.parametrize(("status", "words"), [(404, "status 404"), (302, "status 302"), (None, "no answer in 1 s")])
def test_a_failure_is_told_without_the_url(chat, status, words):
    chat.status = status
    with pytest.raises(SyncError, match=words) as raised:
        send(Webhook(url=chat.url, timeout="1s"), "text")
    assert chat.SECRET not in str(raised.value)


def test_a_refused_connection_and_a_bad_file_are_told_without_the_url(tmp_path, chat):
    with pytest.raises(SyncError, match=r"^Connection refused$"):
        send(Webhook(url=f"http://127.0.0.1:{free_port()}/secret"), "text")
    (tmp_path / "url").write_text("top secret")
    with pytest.raises(SyncError, match=r"url: expected a URL like https://HOST/PATH$"):
        send(Webhook(url_file=str(tmp_path / "url")), "text")


def test_a_state_is_told_once_even_if_nothing_can_be_stored(files, chat):
    path = files.settings(webhook={"url": chat.url}, state_dir="group/state", metrics={"textfile": "group/x.prom"})
    publisher = Publisher()
    for error in ("disk full", "disk still full", ""):
        publisher.tell(Inputs(config=path).settings(), RunSummary("1", time.time(), error=error))
    assert [line.partition(":")[0] for line in chat.headlines()] == ["sacctsync is failing", "sacctsync is ok again"]
