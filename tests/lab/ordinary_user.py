"""A user without root who can still run sacctsync against a lab."""

import pwd

USER = pwd.getpwnam("daemon")  # Debian gives it the same uid inside the lab and outside
# Slurm judges by uid alone. These let that uid read this checkout and enter the lab.
CAPABILITIES = "+sys_admin,+sys_chroot,+sys_ptrace,+dac_override"
# Put before a command.
AS_USER = [
    "setpriv",
    f"--reuid={USER.pw_uid}",
    f"--regid={USER.pw_gid}",
    "--clear-groups",
    "--securebits=+no_setuid_fixup",
    f"--inh-caps={CAPABILITIES}",
    f"--ambient-caps={CAPABILITIES}",
]
