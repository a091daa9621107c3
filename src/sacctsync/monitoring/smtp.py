"""Hands messages to an SMTP server."""

import smtplib
import ssl
import textwrap
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from sacctsync.allocations.letters import Letter
from sacctsync.config.mail_settings import IMPLICIT_TLS_PORT, Mail
from sacctsync.config.service_settings import secret_path
from sacctsync.errors import SyncError

Posting = tuple[str, Letter]  # with one of its recipients
_CLOSING = 421  # SMTP's answer before it hangs up


@dataclass
class Delivery:
    """What became of the messages so far."""

    sent: list[Posting] = field(default_factory=list)
    refused: list[tuple[Posting, bool]] = field(default_factory=list)  # with whether the refusal is permanent
    problems: list[str] = field(default_factory=list)

    @property
    def answered(self) -> int:
        return len(self.sent) + len(self.refused)


def send(mail: Mail, postings: Sequence[Posting]) -> Delivery:
    """What the server has answered within the time limit, and what went wrong."""
    delivery = Delivery()
    # A message that is accepted after the time limit would be sent again, so none starts just before it.
    last_start = time.monotonic() + 0.8 * mail.timeout

    def deliver() -> None:
        try:
            while delivery.answered < len(postings) and time.monotonic() < last_start:
                _in_one_session(mail, postings[delivery.answered :], delivery, last_start)
        except Exception as error:
            delivery.problems.append(_cause(error))
        else:
            if delivery.answered < len(postings):
                delivery.problems.append(too_late)

    too_late = f"not done in {mail.timeout} s"
    # In a thread, since a socket's time limit covers neither the name look-up nor an answer that trickles.
    thread = threading.Thread(target=deliver, daemon=True)
    thread.start()
    thread.join(mail.timeout)
    result = Delivery(list(delivery.sent), list(delivery.refused), list(delivery.problems))
    if thread.is_alive() and result.answered < len(postings):
        result.problems.append(too_late)
    return result


def _in_one_session(mail: Mail, postings: Sequence[Posting], delivery: Delivery, last_start: float) -> None:
    """Ends at the first refusal, since servers slow down and then hang up on a session that makes errors."""
    with _session(mail) as server:
        for number, (recipient, letter) in enumerate(postings):
            if time.monotonic() > last_start:
                return
            try:
                server.send_message(_message(mail, recipient, letter), mail.sender, [recipient])
            except OSError as error:
                answer = _answer(error)
                if number and (answer is None or answer.smtp_code == _CLOSING):
                    return  # it takes only so many messages in a session
                if answer is None or isinstance(error, smtplib.SMTPSenderRefused):
                    raise
                delivery.refused.append(((recipient, letter), answer.smtp_code >= 500))
                delivery.problems.append(f"{recipient}: {_cause(error)}")
                return
            delivery.sent.append((recipient, letter))


@contextmanager
def _session(mail: Mail) -> Iterator[smtplib.SMTP]:
    password = _password(mail)
    context = _context(mail) if mail.tls else None
    host, port = mail.server
    is_implicit = context and port == IMPLICIT_TLS_PORT
    # smtplib greets with the host's full name, or else its address. Strict servers refuse a short name.
    server: smtplib.SMTP
    if is_implicit:
        server = smtplib.SMTP_SSL(host, port, timeout=mail.timeout + 1, context=context)
    else:
        server = smtplib.SMTP(host, port, timeout=mail.timeout + 1)
    with closing(server):
        if context and not is_implicit:
            server.starttls(context=context)
        if mail.user:
            server.login(mail.user, password)
        yield server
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


def _answer(error: Exception) -> smtplib.SMTPResponseException | None:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return smtplib.SMTPResponseException(*next(iter(error.recipients.values())))
    return error if isinstance(error, smtplib.SMTPResponseException) else None


def _cause(error: Exception) -> str:
    if answer := _answer(error):
        said = answer.smtp_error
        if isinstance(said, bytes):
            said = said.decode(errors="replace")
        return f"the server answered {answer.smtp_code} {said[:200]!r}"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
