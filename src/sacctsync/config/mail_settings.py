"""The `mail` setting: the server through which each account's `contact` is told."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, create_model, model_validator

from sacctsync.config import base
from sacctsync.config.base import FilePath, Model, TimeLimit, described, from_text
from sacctsync.config.service_settings import Address, credential_name, parse_address

IMPLICIT_TLS_PORT = 465


def _server(text: str) -> Address:
    try:
        address = parse_address(text if text.rpartition(":")[2].isdigit() else f"{text}:25")
    except ValueError:
        address = None
    if address is None:  # not repeated: it could be a URL with a password
        raise ValueError("expected HOST or HOST:PORT, such as smtp.example.org:587")
    return address


def _word(text: str) -> str:
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("expected a name in ASCII, on one line")
    return text


if TYPE_CHECKING:
    _Sender = Model
else:  # `from` cannot stand in a class
    _Sender = create_model("_Sender", __base__=Model, **{"from": (base.Address, Field(description="The sender"))})


class Mail(_Sender):
    """An SMTP server, for messages to each account's `contact`."""

    server: Annotated[Address, from_text(_server), described({"type": ["string"]})] = Field(
        description="HOST or HOST:PORT; the default port is 25"
    )
    tls: bool = Field(True, description="Require STARTTLS, or TLS from the start on port 465")
    ca_file: FilePath | None = Field(None, description="The certificates to trust, as PEM. Default: the system's")
    user: Annotated[str, AfterValidator(_word)] | None = Field(None, description="Whom to log in as. Default: no login")
    password_file: FilePath | None = Field(None, description="A file that holds the password of `user`")
    password_credential: Annotated[str, credential_name("password_file")] | None = Field(
        None, description="A systemd credential that holds the password"
    )
    timeout: TimeLimit = Field(60, description="The time limit for all the messages of one run")

    @property
    def sender(self) -> str:
        return str(getattr(self, "from"))

    @model_validator(mode="after")
    def _one_password(self) -> Self:
        passwords = (self.password_file is not None) + (self.password_credential is not None)
        if self.user and passwords != 1:
            raise ValueError("user needs either password_file or password_credential")
        if passwords and not self.user:
            raise ValueError("a password needs user")
        if self.user and not self.tls:
            raise ValueError("a login needs tls, or the password would travel in the clear")
        return self
