"""A real slapd for tests, on loopback, with a size limit far below its number of entries."""

import base64
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from tests.lab.slurm import wait_until

BASE = "dc=example,dc=org"
PEOPLE, GROUPS = f"ou=people,{BASE}", f"ou=groups,{BASE}"
READER, PASSWORD = f"cn=reader,{BASE}", "correct horse é"
SIZE_LIMIT = 500
SLAPD = shutil.which("slapd", path=f"{os.environ['PATH']}:/usr/sbin")

# As much of Active Directory's schema as is asked for.
_AD_SCHEMA = """
attributetype ( 1.2.840.113556.1.4.221 NAME 'sAMAccountName' SUP name )
attributetype ( 1.2.840.113556.1.4.98 NAME 'primaryGroupID' SYNTAX 1.3.6.1.4.1.1466.115.121.1.27 )
attributetype ( 1.2.840.113556.1.4.146 NAME 'objectSid' SYNTAX 1.3.6.1.4.1.1466.115.121.1.40 )
objectclass ( 1.2.840.113556.1.5.8 NAME 'group' SUP top MUST cn MAY ( sAMAccountName $ objectSid $ member ) )
objectclass ( 1.2.840.113556.1.5.9 NAME 'user' SUP top MUST cn MAY ( sAMAccountName $ primaryGroupID ) )
objectclass ( 1.2.840.113556.1.3.30 NAME 'computer' SUP user )
"""


def why_no_slapd():
    if not SLAPD or not shutil.which("openssl"):
        return "slapd and openssl are not both installed"
    if not importlib.util.find_spec("ldap"):
        return "python-ldap (the extra ldap) is not installed"
    return None


def user_dn(name):
    return f"uid={name},{PEOPLE}"


def group_dn(name):
    return f"cn={name},{GROUPS}"


def user(name, gid=100, **more):
    account = {"uid": name, "cn": name, "uidNumber": 1000, "gidNumber": gid, "homeDirectory": "/"}
    return {"dn": user_dn(name), "objectClass": ["account", "posixAccount"], **account, **more}


def posix_group(name, gid, members=(), **more):
    group = {"cn": name, "gidNumber": gid, "memberUid": list(members)}
    return {"dn": group_dn(name), "objectClass": "posixGroup", **group, **more}


def group_of_names(name, *members, **more):
    classes = ["groupOfNames", "extensibleObject"]
    return {"dn": group_dn(name), "objectClass": classes, "cn": name, "member": list(members), **more}


def nesting_posix_group(name, gid, *members):
    """A group as in the schema rfc2307bis: it has an id, and its members are the DNs of users or groups."""
    return group_of_names(name, *members, objectClass=["posixGroup", "extensibleObject"], gidNumber=gid)


def certificate(folder, name, address="127.0.0.1"):
    """A self-signed certificate, with its key beside it."""
    path = folder / f"{name}.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{address}"]
    subprocess.run([*command, "-out", path, "-keyout", path.with_suffix(".key")], check=True, capture_output=True)
    return path


def _ldif(entry):
    for name, values in entry.items():
        for value in values if isinstance(values, list) else [values]:
            coded = base64.b64encode(value if isinstance(value, bytes) else str(value).encode()).decode()
            yield f"{name}:: {coded}\n" if coded else f"{name}:\n"
    yield "\n"


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


class Slapd:
    """Only READER may read, and only in pages may it read more than SIZE_LIMIT entries.

    With a `lab`, it listens on that lab's loopback.
    """

    def __init__(
        self, folder, entries, paged_total="unlimited", access="", certified="127.0.0.1", also_listen="", lab=None
    ):
        self.folder, self.process = folder, None
        self._enter = ["nsenter", "--net", "--target", (lab.data / "pid").read_text().strip()] if lab else []
        (folder / "db").mkdir(parents=True)
        (folder / "password").write_text(f"{PASSWORD}\n")
        self.port, tls_port = _free_ports()
        self.uri, self.tls_uri = f"ldap://127.0.0.1:{self.port}", f"ldaps://127.0.0.1:{tls_port}"
        self.certificate = certificate(folder, "server", certified or "127.0.0.1")
        lines = [
            *(f"include /etc/ldap/schema/{name}.schema" for name in ("core", "cosine", "nis")),
            _AD_SCHEMA,
            "moduleload back_mdb",
            f"TLSCertificateFile {self.certificate}" if certified else "",
            f"TLSCertificateKeyFile {self.certificate.with_suffix('.key')}" if certified else "",
            f"sizelimit size.soft={SIZE_LIMIT} size.hard={SIZE_LIMIT} size.prtotal={paged_total}",
            f'database mdb\nsuffix "{BASE}"\ndirectory {folder / "db"}\nmaxsize 1000000000\ndbnosync',
            access,
            "access to * by users read by anonymous auth",
        ]
        (folder / "slapd.conf").write_text("\n".join(lines) + "\n")
        self._listen = f"{self.uri} {self.tls_uri if certified else ''} {also_listen}"
        self.load(entries)

    def load(self, entries):
        """Start afresh with these entries."""
        self.stop()
        for file in (self.folder / "db").iterdir():
            file.unlink()
        frame = [
            {"dn": BASE, "objectClass": "domain", "dc": "example"},
            {"dn": PEOPLE, "objectClass": "organizationalUnit", "ou": "people"},
            {"dn": GROUPS, "objectClass": "organizationalUnit", "ou": "groups"},
            {"dn": READER, "objectClass": "person", "cn": "reader", "sn": "reader", "userPassword": PASSWORD},
        ]
        ldif = "".join(line for entry in (*frame, *entries) for line in _ldif(entry))
        command = [SLAPD, "-T", "add", "-q", "-f", self.folder / "slapd.conf"]
        done = subprocess.run(command, input=ldif, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        self.start()

    def start(self):
        with (self.folder / "log").open("w") as log:
            command = [*self._enter, SLAPD, "-d", "stats", "-f", self.folder / "slapd.conf", "-h", self._listen]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(lambda: "slapd starting" in self.log() or self.process.poll() is not None, "slapd has started")
        assert self.process.poll() is None, self.log()
        wait_until(self._listens, "slapd listens")

    def _listens(self):
        return f":{self.port:04X} 00000000:0000 0A " in Path(f"/proc/{self.process.pid}/net/tcp").read_text()

    def freeze(self):
        """It still accepts connections, and answers none."""
        self.process.send_signal(signal.SIGSTOP)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def searches(self):
        """The requests so far. Each page is one."""
        return self.log().count(" SRCH base=")

    def settings(self, **more):
        """The `groups` setting for this server. None leaves a key out."""
        settings = {"source": "ldap", "uri": self.uri, "base": BASE, "ca_file": self.certificate}
        settings |= {"bind_dn": READER, "password_file": self.folder / "password", **more}
        return {key: v if isinstance(v, list) else str(v) for key, v in settings.items() if v is not None}
