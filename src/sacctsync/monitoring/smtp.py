"""Hands messages to an SMTP server."""

import smtplib
import socket
import ssl
import textwrap
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from sacctsync.allocations.letters import Letter
from sacctsync.config.mail_settings import IMPLICIT_TLS_PORT, Mail
from sacctsync.config.service_settings import secret_path
from sacctsync.errors import SyncError

Posting = tuple[str, Letter]  # with one of its recipients


def send(mail: Mail, postings: Sequence[Posting]) -> tuple[list[Posting], list[str]]:
    """What the server has accepted within the time limit, and what went wrong."""
    sent: list[Posting] = []
    problems: list[str] = []

    def deliver() -> None:
        try:
            _deliver(mail, postings, sent, problems)
        except Exception as error:
            problems.append(_cause(error))

    # In a thread, since a socket's time limit covers neither the name look-up nor an answer that trickles.
    thread = threading.Thread(target=deliver, daemon=True)
    thread.start()
    thread.join(mail.timeout)
    late = len(sent) < len(postings) and (thread.is_alive() or not problems)
    return list(sent), [*problems, *[f"not done in {mail.timeout} s"] * late]


def _deliver(mail: Mail, postings: Sequence[Posting], sent: list[Posting], problems: list[str]) -> None:
    # A message that is accepted after the time limit would be sent again, so none starts just before it.
    last_start = time.monotonic() + 0.8 * mail.timeout
    password = _password(mail)
    context = _context(mail) if mail.tls else None
    host, port = mail.server
    is_implicit = context and port == IMPLICIT_TLS_PORT
    name, timeout = socket.gethostname(), mail.timeout + 1
    with closing(
        smtplib.SMTP_SSL(host, port, name, timeout=timeout, context=context)
        if is_implicit
        else smtplib.SMTP(host, port, name, timeout)
    ) as server:
        if context and not is_implicit:
            server.starttls(context=context)
        if mail.user:
            server.login(mail.user, password)
        for recipient, letter in postings:
            if time.monotonic() > last_start:
                break
            try:
                server.send_message(_message(mail, recipient, letter), mail.sender, [recipient])
                sent.append((recipient, letter))
            except (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError) as error:
                problems.append(f"{recipient}: {_cause(error)}")
        with suppress(OSError):
            server.quit()


def _message(mail: Mail, recipient: str, letter: Letter) -> EmailMessage:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = mail.sender, recipient, letter.subject
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=mail.sender.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"  # so that no out-of-office reply comes back
    wrapped = (textwrap.fill(text, 72, break_long_words=False, break_on_hyphens=False) for text in letter.paragraphs)
    message.set_content("\n\n".join(wrapped))
    return message


def _context(mail: Mail) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=mail.ca_file)
    except OSError as error:
        raise SyncError(f"cannot read certificates from {mail.ca_file}: {error.strerror}") from None


def _password(mail: Mail) -> str:
    if not (path := secret_path("password", mail.password_file, mail.password_credential)):
        return ""
    try:
        return path.read_text(encoding="ascii").rstrip("\r\n")
    except OSError as error:
        raise SyncError(f"cannot read the password from {path}: {error.strerror}") from None
    except UnicodeError:
        raise SyncError(f"the password in {path} is not plain ASCII") from None


def _cause(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        error = smtplib.SMTPResponseException(*next(iter(error.recipients.values())))
    if isinstance(error, smtplib.SMTPResponseException):
        said = error.smtp_error.decode(errors="replace") if isinstance(error.smtp_error, bytes) else error.smtp_error
        return f"the server answered {error.smtp_code} {said[:200]!r}"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
