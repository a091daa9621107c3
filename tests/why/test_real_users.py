"""`why --user`, judged by whether sbatch takes the user's job; and what an ordinary user gets to see."""

import subprocess

import pytest

from tests.lab.ordinary_user import AS_USER
from tests.lab.site import COMMAND
from tests.lab.slurm import wait_until
from tests.why.asking import pick, wait_for_reason, why, why_text


def verdict(site, lab, user, **options):
    [answer] = why(site, "--user", user, **options)["users"]
    assert answer["can_submit"] == (lab.try_submit(user, "-H -t 5").returncode == 0)
    return [barrier["code"] for part in (answer, *answer["accounts"]) for barrier in part["barriers"]]


def test_a_users_accounts_qos_limits_and_jobs(site, lab):
    site.qos("fast: {maxjobsperuser: 1}")
    site.accounts("""
        physics:
          share: 10
          qos: [normal, fast]
          defaultqos: fast
          maxjobs: 4
          grptres: {cpu: 6}
          users: [alice]
        optics: {share: 10, users: [alice]}
    """)
    site.users("alice: {defaultaccount: physics}")
    site.apply()
    lab.wait_for_job(lab.submit("alice", "-c 2 -t 5"), "RUNNING")
    jobs = [lab.submit("alice", "-t 5") for _ in range(2)]
    for job in jobs:
        wait_for_reason(lab, job, "QOSMaxJobsPerUserLimit")
    for tool in ("sacctmgr", "scontrol"):
        site.wrap(tool, f'echo "$*" >>{site.folder}/calls; exec $REAL "$@"')
    before = set(site.folder.rglob("*"))
    said = site.run("why", "--user", "Alice").stdout
    assert said.startswith(f"""\
User alice can submit jobs on alpha.

Account optics
  QOS: normal (default)
  Limit         Value  In use  Of              Set by
  maxwall  3-00:00:00          account optics  rule: the default maxwall under root

Account physics (default)
  QOS: fast (default), normal
  Limit             Value  In use  Of                                    Set by
  maxjobs               4       1  account physics (not under qos fast)  accounts.yaml:5
  maxwall      3-00:00:00          account physics                       rule: the default maxwall under root
  grptres cpu           6       2  account physics                       accounts.yaml:6

QOS fast
  Limit           Value  In use  Of        Set by
  maxjobsperuser      1       1  qos fast  qos.yaml:1

Each of the jobs {", ".join(jobs)} waits: qos fast allows 1 running job for each user (maxjobsperuser, qos.yaml:1).
  1 is in use, 1 by alice.
""")
    assert set(site.folder.rglob("*")) - before == {site.folder / "calls"}
    calls = (site.folder / "calls").read_text().splitlines()
    assert [call for call in calls if "show" not in call and call != "--version"] == []
    assert [call for call in calls if "show assoc" in call and "user" not in call and "qos=" not in call] == []
    assert "sacctsync why --user alice" in site.run("status", "--user", "alice").stdout


@pytest.mark.all_versions
def test_why_someone_cannot_submit(site, lab):
    tree = "physics: {share: 10, groups: [physics]}"
    site.settings(prune=["users"])
    site.groups(physics="alice,ghost", staff="alice,ghost")
    site.accounts(tree)
    site.apply()
    assert verdict(site, lab, "alice") == []
    assert verdict(site, lab, "bob") == ["not-in-group"]
    assert "bob is listed in no account, and is not in the group physics" in why_text(site, "--user", "bob")
    assert verdict(site, lab, "bob", files=False) == ["no-association"]
    assert [barrier["code"] for barrier in why(site, "--user", "ghost")["users"][0]["barriers"]] == ["no-uid"]

    site.groups(physics="alice,ghost,bob,carol", staff="alice,ghost,carol")
    assert verdict(site, lab, "bob") == ["not-applied"]
    site.settings(require_group="staff", exclude_users=["carol"])
    assert "bob is not in the required group staff" in why_text(site, "--user", "bob")
    assert verdict(site, lab, "carol") == ["excluded"]

    site.accounts(tree.replace("}", ", maxsubmitjobs: 1}"))
    site.apply()
    assert verdict(site, lab, "alice") == ["submit-limit"]
    site.accounts(tree.replace("}", ", members: {until: 2020-01-31}}"))
    site.apply()
    assert verdict(site, lab, "alice") == verdict(site, lab, "alice", files=False) == ["closed"]
    assert "user alice in physics is closed: it ended on 2020-01-31" in why_text(site, "--user", "alice")


def test_a_suspended_user_and_a_leaver(site, lab):
    site.settings(prune=["users"])
    site.groups(physics="alice,bob,carol")
    site.accounts("physics: {share: 10, groups: [physics]}")
    site.apply()
    lab.wait_for_job(lab.submit("alice"), "RUNNING")
    site.groups(physics="bob,carol")
    site.users("bob: {closed: RT 123}")
    site.apply()
    assert (verdict(site, lab, "alice"), verdict(site, lab, "alice", files=False)) == (["not-in-group"], ["leaving"])
    assert verdict(site, lab, "bob") == ["closed"]
    assert "is closed: RT 123 (users.yaml:1)" in why_text(site, "--user", "bob")
    assert "the controller of beta does not answer" in why_text(site, "--user", "carol", "--cluster", "beta")
    assert "Slurm knows no cluster 'betta'" in why_text(site, "--user", "carol", "--cluster", "betta", code=1)


def as_ordinary_user(site, *words, code=0):
    command, env = [*AS_USER, *COMMAND, "why", *words], {**site.env, "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, cwd=site.wrappers, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.all_versions
def test_an_ordinary_user_with_and_without_private_data(site, lab):
    site.accounts("physics: {share: 10, grptres: cpu=3, maxwall: 60, users: [daemon, bob]}")
    site.apply()
    lab.run("usermod", "--shell", "/bin/sh", "daemon")
    other = lab.submit("bob", "-c 2 -t 5")
    lab.wait_for_job(other, "RUNNING")
    job, long = lab.submit("daemon", "-c 2 -t 5"), lab.submit("daemon", "-t 90")
    wait_for_reason(lab, job, "AssocGrpCpuLimit")
    said = as_ordinary_user(site)
    assert said.startswith("User daemon can submit jobs on alpha.")
    assert ("2 are in use, 2 by bob" in said, "PrivateData" in said) == (True, False)

    def hide(file, data, daemon):
        conf = lab.data / "etc/slurm" / file
        conf.write_text(f"{conf.read_text()}PrivateData={data}\n")
        lab.stop(daemon, "TERM")
        lab.start(daemon)
        wait_for_reason(lab, job, "AssocGrpCpuLimit")

    def answer_with_reason(*words):
        """After a restart, the scheduler clears a job's reason for a moment."""
        return wait_until(lambda: "not looked" not in (said := as_ordinary_user(site, *words)) and said, "it has one")

    hide("slurm.conf", "jobs,usage", "slurmctld")
    said = answer_with_reason(job)
    assert "account physics allows 3 CPUs at once" in said
    assert ("PrivateData hides how much" in said, "bob" in said) == (True, False)
    assert "PrivateData hides" in as_ordinary_user(site, other, code=1)

    hide("slurmdbd.conf", "accounts,jobs,users", "slurmdbd")
    said = answer_with_reason()
    visible = lab.run("su", "daemon", "-c", "sacctmgr -nP show assoc format=account,user").stdout.split()
    if "physics|" in visible:  # older releases still show the accounts above a user
        assert "account physics allows 3 CPUs at once" in said
        assert f"Job {long} waits: account physics allows 01:00:00" in said
    else:
        assert "Slurm names a limit (AssocGrpCpuLimit) of an account that PrivateData hides from you" in said
        assert f"Job {long} waits: user daemon in physics allows 01:00:00" in said
    assert "PrivateData hides other people's jobs" in as_ordinary_user(site, other, code=1)
    assert "PrivateData hides other users from you" in as_ordinary_user(site, "--user", "bob", code=1)
    assert pick(why(site, job), "notes") == ([],)
