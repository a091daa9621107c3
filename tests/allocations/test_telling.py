"""Findings, metrics, the webhook and mail. The SMTP server is a real one on loopback."""

import json
import socket
import ssl

import pytest
from aiosmtpd.smtp import AuthResult

from sacctsync.monitoring.publisher import Publisher
from sacctsync.monitoring.summary import RunSummary
from sacctsync.run.outcome import Outcome
from tests.daemon.running import samples
from tests.lab.ldap import certificate
from tests.lab.smtp import Mailbox

CONTACT = {"contact": ["pi@example.org"]}


@pytest.fixture
def mailbox(cluster):
    mailbox = Mailbox()
    cluster.files.settings(mail=mailbox.settings, metrics={"textfile": "out.prom"})
    yield mailbox
    if mailbox.server:
        mailbox.server.stop()


def server_context(folder):
    pem, context = certificate(folder, "server"), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem, pem.with_suffix(".key"))
    return context


def run(cluster, ending="applied", **options):
    """Each has a new publisher, as after a restart. Returns the metrics."""
    plan = cluster.apply()
    outcome = Outcome(ending, plan, cluster.groups(cluster.site), cluster.live, cluster.plan())
    cluster.files.write("out.prom", "")
    Publisher(**options).tell(cluster.site.settings, RunSummary("run", 0, cluster.site, outcome))
    return samples((cluster.files.folder / "out.prom").read_text())


def test_one_message_for_each_level_and_period(cluster, mailbox):
    mailbox.start()
    cluster.grant(CONTACT, warn=["50%", "80%", "100%"])
    for hours in (490, 360, 10, 140, 5):
        cluster.use(hours)
        run(cluster)
    cluster.at("2027-04-20")
    cluster.use(600, "2027-04-02")
    run(cluster)
    assert mailbox.subjects() == [f"Account lab on alpha has used {n}% of its cpu allocation" for n in (85, 100, 60)]
    first, second = (" ".join(message.get_content().split()) for message in mailbox.messages[:2])
    assert "It has used 850 h. That leaves 150 h of cpu; runs out about 19 February." in first
    assert "stay in the queue. The next period starts on 1 April." in second


def test_one_message_two_weeks_before_the_end(cluster, mailbox):
    mailbox.start()
    cluster.files.accounts({"lab": {"share": 5, "until": "2027-03-01", **CONTACT}})
    for day, count in {"02-15": 0, "02-16": 1, "02-20": 1, "03-05": 1}.items():
        cluster.at(f"2027-{day}")
        run(cluster)
        assert mailbox.subjects() == ["Account lab ends on 2027-03-01"] * count


def test_a_dry_run_a_pause_and_unknown_usage_send_nothing(cluster, mailbox):
    mailbox.start()
    cluster.grant(CONTACT)
    cluster.use(900)
    run(cluster, dry_run=True)
    run(cluster, "paused")
    cluster.failure = "sacct failed"
    run(cluster)
    assert mailbox.messages == []
    cluster.failure = ""
    run(cluster)
    assert len(mailbox.messages) == 1


def test_what_was_not_sent_is_tried_again(cluster, mailbox):
    cluster.grant({"contact": ["gone@example.org", "pi@example.org"]})
    cluster.use(900)
    assert run(cluster)["mail_unsent"] == 2
    mailbox.start()
    mailbox.refusal = "450 try later"
    mailbox.unknown.add("gone@example.org")
    assert run(cluster)["mail_unsent"] == 1
    mailbox.unknown.clear()
    assert run(cluster)["mail_unsent"] == 0
    assert [message["To"] for message in mailbox.messages] == ["pi@example.org", "gone@example.org"]


def test_a_silent_server_is_given_up_on(cluster, mailbox):
    cluster.grant(CONTACT)
    cluster.use(900)
    cluster.files.settings(mail=mailbox.settings | {"timeout": "1s"})
    with socket.create_server(("127.0.0.1", mailbox.port)):
        assert run(cluster)["mail_unsent"] == 1


def test_a_damaged_record_costs_one_repeat_and_none_is_sent_without_a_record(cluster, mailbox):
    mailbox.start()
    cluster.grant(CONTACT)
    cluster.use(900)
    record = cluster.files.write("state/mail.json", '{"format": 1, "ki')
    run(cluster)
    run(cluster)
    record.unlink()
    record.mkdir()
    assert run(cluster)["mail_unsent"] == 1
    assert len(mailbox.messages) == 1


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize(
    ("offers_tls", "trusted", "password", "count"),
    [
        (True, "server", "s3cret", 1),
        (True, "other", "s3cret", 0),
        (True, "server", "wrong", 0),
        (False, "server", "s3cret", 0),
    ],
)
def test_tls_and_a_login(cluster, mailbox, offers_tls, trusted, password, count):
    context = server_context(cluster.files.folder)
    certificate(cluster.files.folder, "other")

    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=tuple(login) == (b"hpc", b"s3cret"), handled=False)

    mailbox.start(**({"tls_context": context, "authenticator": check, "auth_required": True} if offers_tls else {}))
    cluster.files.write("password", f"{password}\r\n")
    login = {"tls": True, "ca_file": f"{trusted}.pem", "user": "hpc", "password_file": "password"}
    cluster.files.settings(mail=mailbox.settings | login)
    cluster.grant(CONTACT)
    cluster.use(900)
    assert (run(cluster)["mail_unsent"], len(mailbox.messages)) == (1 - count, count)


def test_tls_from_the_start(cluster, mailbox, monkeypatch):
    monkeypatch.setattr("sacctsync.monitoring.smtp.IMPLICIT_TLS_PORT", mailbox.port)
    mailbox.start(ssl_context=server_context(cluster.files.folder))
    cluster.files.settings(mail=mailbox.settings | {"tls": True, "ca_file": "server.pem"})
    cluster.grant(CONTACT)
    cluster.use(900)
    run(cluster)
    assert len(mailbox.messages) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"server": "smtp://hpc:s3cret@127.0.0.1"}, "expected HOST or HOST:PORT"),
        ({"from": "HPC <hpc@example.org>"}, "not a mail address"),
        ({"user": "hpc"}, "user needs either"),
        ({"user": "hpc", "password_file": "password"}, "a login needs tls"),
    ],
)
def test_bad_mail_settings(cluster, mailbox, offline, keys, message):
    cluster.grant()
    cluster.files.settings(mail=mailbox.settings | keys)
    said = offline("validate", code=1).stderr
    assert message in said
    assert "s3cret" not in said


def test_the_webhook_hears_of_running_out_but_of_no_routine_correction(cluster, chat):
    cluster.files.settings(webhook={"url": chat.url})
    cluster.grant()
    cluster.apply()
    cluster.use(100)
    cluster.counts.clear()
    run(cluster)
    assert (cluster.values("grptresmins"), chat.headlines()) == ([{"cpu": 54_000}], [])
    cluster.use(900)
    run(cluster)
    assert len(chat.headlines()) == 1


def test_metrics_give_the_allocation_and_not_the_steered_limit(cluster, mailbox):
    cluster.grant({"until": "2027-12-31"}, **{"from": "2027-01-01"})
    cluster.use(850)
    cluster.counts.clear()
    ours = {name.partition("{")[0]: value for name, value in run(cluster).items() if "{lab," in name}
    assert ours == {
        "quota_limit_seconds": 1000 * 3600,
        "quota_used_seconds": 850 * 3600,
        "allocation_warn_ratio": 0.8,
        "allocation_period_end_timestamp_seconds": cluster.now.timestamp() + 45 * 86400,
        "allocation_runs_out_timestamp_seconds": pytest.approx(cluster.now.timestamp() + 426_917, abs=1),
        "allocation_enforcement": 1,
        "allocation_held_seconds": 0,
        "allocation_overdraft_seconds": 10 * 3600,
        "account_end_timestamp_seconds": cluster.now.timestamp() + 320 * 86400,
    }


def test_findings(any_cluster, offline):
    cluster = any_cluster

    def codes():
        status = json.loads(offline("status", *cluster.snapshot(), "--format", "json").stdout)
        return [finding["code"] for finding in status["findings"]]

    cluster.grant()
    cluster.apply()
    assert codes() == []
    cluster.use(950)
    assert codes() == ["allocation-nearly-used"]
    row = next(line for line in offline("status", *cluster.snapshot()).stdout.splitlines() if "cpu allocation" in line)
    assert row.split()[3:11] == ["cpu", "allocation", "950", "h", "1,000", "h", "95%", "runs"]
    cluster.use(50)
    assert codes() == ["allocation-used-up", "limit-not-applied"]
    cluster.apply()
    assert codes() == ["allocation-used-up"]
    cluster.failure = "sacct failed"
    assert codes() == ["allocation-unknown"]
    cluster.grant({"until": "2027-02-20"}, until="2027-01-31")
    assert codes() == ["account-ending", "allocation-inactive"]
