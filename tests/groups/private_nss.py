"""glibc's real name service, in a mount namespace with users and groups of its own."""

import os
import shutil
import subprocess
from pathlib import Path

UNSHARE = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
_ENTER = """
for file in passwd group nsswitch.conf; do mount --bind "$0/$file" "/etc/$file"; done
[ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd
exec "$@"
"""


def why_no_private_nss():
    if not shutil.which("gcc"):
        return "there is no gcc to build a name service module"
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], check=False).returncode:
        return "this machine refuses a mount namespace"
    return None


def build_module(folder):
    source = Path(__file__).with_name("remote_nss.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "libnss_remote.so.2", source], check=True)
    return folder


class PrivateNss:
    """`local` entries are in /etc and can be listed. `remote` ones answer by name only."""

    def __init__(self, folder, module):
        self.folder = folder
        (folder / "remote").mkdir(parents=True)
        (folder / "nsswitch.conf").write_text("passwd: files remote\ngroup: files remote\n")
        self._libraries = ":".join(filter(None, [str(module), os.environ.get("LD_LIBRARY_PATH")]))
        self.local()
        self.remote()

    def local(self, users=None, groups=""):
        self._write(self.folder, users, groups, root="root:x:0:0::/:/bin/sh\n")

    def remote(self, users=None, groups=""):
        self._write(self.folder / "remote", users, groups)

    @staticmethod
    def _write(folder, users, groups, root=""):
        """`users` maps names to primary group ids. `groups` is the lines of a group file, split by spaces."""
        lines = (f"{name}:x:{uid}:{gid}::/:/bin/sh\n" for uid, (name, gid) in enumerate((users or {}).items(), 2000))
        (folder / "passwd").write_text(root + "".join(lines))
        (folder / "group").write_text("".join(f"{line}\n" for line in groups.split()))

    def command(self, fault=""):
        """What to put before a command to run it here."""
        variables = [f"LD_LIBRARY_PATH={self._libraries}", f"REMOTE={self.folder}/remote", f"REMOTE_FAULT={fault}"]
        return [*UNSHARE, "sh", "-ec", _ENTER, str(self.folder), "env", *variables]
