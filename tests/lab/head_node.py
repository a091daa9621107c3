"""A host beside a lab, on which sacctsync is installed as the operator's guide says. `head-node` has the rest."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import sacctsync
from tests.lab.ldap import BASE, PASSWORD, READER
from tests.lab.site import Site
from tests.lab.slurm import wait_until

SCRIPT = Path(__file__).with_name("head-node")
AUTH_SLURM = {"conf": "AuthType=auth/slurm\nCredType=cred/slurm", "dbd_conf": "AuthType=auth/slurm"}

# The Python and the libraries that run the tests stand in for `pip install`, which would need the internet.
_MOUNTS = {
    sys.base_prefix: "/opt/python",
    sysconfig.get_path("purelib"): "/opt/libraries",
    Path(sacctsync.__file__).parents[2]: "/opt/checkout",
}
_INSTALL = """
mkdir /opt/lib
find /opt/python/lib -maxdepth 2 -name 'libpython3*.so*' -exec ln -sf -t /opt/lib {} +
echo /opt/lib >/etc/ld.so.conf.d/python.conf
ldconfig -X
/opt/python/bin/$0 -m venv --without-pip /opt/sacctsync
printf '%s\n' /opt/checkout/src /opt/libraries >/opt/sacctsync/lib/$0/site-packages/sacctsync.pth
{ echo '#!/opt/sacctsync/bin/python'; echo 'import sacctsync.__main__'; } >/opt/sacctsync/bin/sacctsync
chmod +x /opt/sacctsync/bin/sacctsync

cd /tmp
/opt/sacctsync/bin/sacctsync extras --out extras
install -D -m 644 -t /etc/systemd/system extras/systemd/*.service extras/systemd/*.timer
install -D -m 644 extras/systemd/sacctsync.sysusers /etc/sysusers.d/sacctsync.conf
sed -i "s/^u sacctsync -/u sacctsync $1/" /etc/sysusers.d/sacctsync.conf
systemd-sysusers /etc/sysusers.d/sacctsync.conf
install -d -o sacctsync -g sacctsync /var/lib/sacctsync
install -d /etc/sacctsync
sacctmgr -i add user sacctsync account=root adminlevel=Administrator
systemctl daemon-reload
"""
_SERVICE_UID = 900

# All that is not needed to reach the directory has its default, but for the schema: only this one nests groups.
_SSSD_CONF = """
[sssd]
domains = example
services = nss

[domain/example]
id_provider = ldap
ldap_schema = rfc2307bis
ldap_uri = {uri}
ldap_tls_cacert = /etc/sssd/directory.pem
ldap_search_base = {base}
ldap_default_bind_dn = {reader}
ldap_default_authtok = {password}
"""


def why_no_head_node():
    if not shutil.which("mmdebstrap"):
        return "the head node is built with mmdebstrap, which is not installed"
    if subprocess.run(
        ["findmnt", "--types", "cgroup2", "--options", "rw"], capture_output=True, check=False
    ).returncode:
        return "systemd needs a control group of its own, which this machine refuses"
    return None


class HeadNode:
    def __init__(self, lab):
        self.lab = lab
        self.data = Path(f"{lab.data}-head")

    def up(self):
        mounts = "\n".join(f"{folder}:{place}" for folder, place in _MOUNTS.items())
        subprocess.run([SCRIPT, "up", self.lab.data], env={**os.environ, "HEAD_NODE_MOUNTS": mounts}, check=True)
        self.lab.run("useradd", "--uid", _SERVICE_UID, "sacctsync")
        self.run("sh", "-ec", _INSTALL, f"python{sysconfig.get_python_version()}", _SERVICE_UID)

    def down(self):
        subprocess.run([SCRIPT, "down", self.lab.data], check=True)

    def command(self, *argv, user="root"):
        become = ["setpriv", f"--reuid={user}", "--regid=users", "--clear-groups"]
        return [SCRIPT, "run", self.lab.data, "timeout", "-s", "KILL", "120", *become, *map(str, argv)]

    def run(self, *argv, user="root", check=True):
        command = self.command(*argv, user=user)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        assert not (check and done.returncode), f"{argv}: {done.stdout}{done.stderr}"
        return done

    def join(self, slapd, uri="ldap://127.0.0.1"):
        """Take users and groups from this directory, through an sssd with an empty cache."""
        folder = self.data / "etc/sssd"
        (folder / "directory.pem").write_bytes(slapd.certificate.read_bytes())
        settings = _SSSD_CONF.format(uri=uri, base=BASE, reader=READER, password=PASSWORD)
        (folder / "sssd.conf").write_text(settings)
        (folder / "sssd.conf").chmod(0o600)
        self.empty_cache()

    def change_sssd(self, line):
        """Add a line to the domain's settings, and restart sssd with the cache that it has."""
        with (self.data / "etc/sssd/sssd.conf").open("a") as settings:
            print(line, file=settings)
        self.run("systemctl", "restart", "sssd")

    def empty_cache(self):
        script = "systemctl stop sssd; rm -f /var/lib/sss/db/* /var/lib/sss/mc/*; systemctl start sssd"
        self.run("sh", "-ec", f"systemctl reset-failed; {script}")

    def bring_sssd_online(self, uncached_user):
        """By itself, it would try the directory again after a minute."""
        self.run("systemctl", "kill", "--kill-whom=main", "--signal=USR2", "sssd")
        wait_until(lambda: self.run("getent", "passwd", uncached_user, check=False).stdout, "sssd is online")

    def expire_cache(self):
        """As if an hour and a half had passed."""
        self.run("sss_cache", "--everything")


class HeadNodeSite(Site):
    """The files in the head node's /etc/sacctsync. Commands run there, as the service's user."""

    def __init__(self, head):
        super().__init__(head.data / "etc/sacctsync", head.lab)
        self.head = head
        self.settings(
            state_dir="/var/lib/sacctsync", ignore={"users": ["sacctsync"]}, prune=["users"], groups={"source": "nss"}
        )

    def command(self, *words, user="sacctsync"):
        return self.head.command("env", "--chdir=/etc/sacctsync", "/opt/sacctsync/bin/sacctsync", *words, user=user)

    def bare(self, *words, code=0, user="sacctsync"):
        command = self.command(*words, user=user)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit code {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def in_process(self, command, *words, code=0):
        return self.run(command, *words, code=code).stdout
