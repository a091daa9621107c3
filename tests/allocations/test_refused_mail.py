"""Mail through a real SMTP server that refuses addresses and hangs up."""

import socket

import pytest

from sacctsync.monitoring.mail import mail_contacts
from tests.lab.smtp import Mailbox

DEAD = [f"gone{n:02}@example.org" for n in range(25)]


@pytest.fixture
def mailbox(cluster):
    mailbox = Mailbox()
    cluster.files.settings(mail=mailbox.settings)
    mailbox.start()
    yield mailbox
    mailbox.server.stop()


def unsent(cluster, contacts):
    cluster.files.accounts({"lab": {"until": "2027-02-25", "contact": contacts}})
    site = cluster.site
    return mail_contacts(site.settings.mail, site.settings.state_dir, site, cluster.live)


def test_dead_addresses_do_not_keep_mail_from_a_good_one_and_are_tried_once_a_day(cluster, mailbox):
    mailbox.unknown, mailbox.most_errors = set(DEAD), 20
    contacts = [*DEAD, "pi@example.org"]
    assert unsent(cluster, contacts) == 25
    assert [message["To"] for message in mailbox.messages] == ["pi@example.org"]
    cluster.at("2027-02-15T23:00")
    assert unsent(cluster, contacts) == 25
    assert mailbox.asked == contacts

    mailbox.unknown.clear()
    cluster.at("2027-02-16T01:00")
    assert unsent(cluster, contacts) == 0
    assert len(mailbox.messages) == 26


def test_a_passing_refusal_is_tried_again_by_the_next_run_after_what_is_new(cluster, mailbox):
    mailbox.unknown, mailbox.refusal = {DEAD[0]}, "450 try later"
    assert unsent(cluster, DEAD[:1]) == 1
    mailbox.unknown.clear()
    assert unsent(cluster, [DEAD[0], "pi@example.org"]) == 0
    assert mailbox.asked == [DEAD[0], "pi@example.org", DEAD[0]]


def test_a_server_that_takes_few_messages_in_a_session_gets_them_all(cluster, mailbox):
    mailbox.most_messages = 10
    assert unsent(cluster, DEAD) == 0
    assert [message["To"] for message in mailbox.messages] == DEAD


def test_the_greeting_has_the_hosts_full_name(cluster, mailbox, monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", lambda: "head.example.org")
    assert unsent(cluster, ["pi@example.org"]) == 0
    assert mailbox.greetings == {"head.example.org"}
