"""Times sacctsync beside sacctmgr on real Slurm 26.05, one lab at a time. Needs root.

python -m bench.live [ASSOCIATIONS [ROUNDS]]

ROUNDS are those of the first apply. With 0, the lab is filled once, and that is not timed.

Our command and the bare calls take turns, and the best time of each counts. The members have no Unix account, which
costs a plan more: it asks of each whether they have gained one.
"""

import sys
import tempfile
from pathlib import Path

from bench.sites import BigSite, measure, report, report_floor
from tests.lab.ordinary_user import AS_USER, USER
from tests.lab.site import COMMAND, Site
from tests.lab.slurm import NEWEST, Lab, wait_until

SAMPLE = 100  # processes that are timed where one for every association would take too long
MIDDLING, LARGE = 15_000, 50_000


def sacctsync(site, *words):
    return measure([*COMMAND, *words], cwd=site.folder, env=site.env, stderr=(site.folder / "log").open("a"))[0]


def bare(lab, tool, *words):
    return measure(["timeout", "-s", "KILL", "3600", lab.bin / tool, *words], stderr=(lab.data / "bare.log").open("a"))[
        0
    ]


def bare_session(site, lab, commands):
    """Seconds for these commands in one sacctmgr."""
    lines = site.write("commands", "".join(f"{command}\n" for command in commands))
    return measure(["sh", "-c", f"timeout -s KILL 3600 {lab.bin / 'sacctmgr'} -i <{lines}"])[0]


def bare_load(site, lab, members):
    """Seconds for one load of these (account, user) pairs."""
    lines = "".join(f"Parent - '{account}'\nUser - '{user}'\n" for account, user in members)
    load_file = site.write("members.cfg", f"Cluster - 'alpha'\n{lines}")
    return bare(lab, "sacctmgr", "-i", "load", f"file={load_file}")


def first_apply(site, lab, big, rounds):
    load_file = site.write("site.cfg", big.load_file())
    loads, applies = [], []
    for _ in range(rounds):
        lab.up()
        loads.append(bare(lab, "sacctmgr", "-i", "load", f"file={load_file}"))
        lab.up()
        applies.append(sacctsync(site, "apply", "--yes"))
    goal = 1.1 if big.size >= LARGE * 0.9 else 1.25
    report(f"First apply, {big.size:,}", min(applies), "one sacctmgr load", min(loads), ("at most", goal))
    return min(applies)


def one_by_one(lab, big):
    """Seconds for each association, on the empty database, which favours this method."""
    lab.up()
    bare(lab, "sacctmgr", "-i", "add", "account", "sample", "cluster=alpha")
    adds = (("add", "user", f"user{n}", "account=sample", "cluster=alpha") for n in range(SAMPLE))
    return sum(bare(lab, "sacctmgr", "-i", *words) for words in adds) / SAMPLE * big.size


def empty_plan(site, lab, big):
    def floor():
        return bare(lab, "sacctmgr", "-nP", "show", "assoc") + bare(lab, "scontrol", "show", "assoc_mgr")

    for tool in ("sacctmgr", "scontrol", "squeue"):
        site.wrap(tool, f'printf "%s\\0" {tool} "$@" >call.$$; exec $REAL "$@"')
    sacctsync(site, "plan", "--exit-code")
    for wrapper in site.wrappers.iterdir():
        wrapper.unlink()
    reads = [call.read_text().split("\0")[:-1] for call in site.folder.glob("call.*")]
    runs = [
        (sacctsync(site, "plan", "--exit-code"), sum(bare(lab, *read) for read in reads), floor()) for _ in range(5)
    ]
    ours, own_reads, least = map(min, zip(*runs, strict=True))
    report(f"Empty plan, {big.size:,}", ours, f"its {len(reads)} reads, one after another", own_reads, ("at most", 2))
    if big.size >= MIDDLING:
        goal = 1.2 if big.size >= LARGE else 1.3
        report(f"Empty plan, {big.size:,}", ours, "show assoc and show assoc_mgr", least, ("at most", goal))
    return ours


def everyday(site, lab, big, empty):
    """The leaver is in two labs, and leaves the one that is their default."""
    times = {"joiner": [], "edit": [], "leaver": []}
    for name in ("lab1", "lab2", "lab3"):
        for work, seconds in times.items():
            if work == "joiner":
                lab.run("useradd", f"joins-{name}")
                big.members[name].append(f"joins-{name}")
            elif work == "edit":
                big.limits[name] = {"maxjobs": 7}
            else:
                big.members[name].remove(lab.show(f"assoc onlydefaults account={name} format=user")[-1])
            big.write(site)
            seconds.append(sacctsync(site, "apply", "--yes"))
    for work, goal in (("joiner", 1.5), ("edit", 1.5), ("leaver", 2)):
        report(f"One {work}, {big.size:,}", min(times[work]), "an empty plan", empty, ("at most", goal))
    big.members["lab4"].remove(leaver := big.members["lab4"][0])
    big.write(site)
    other = min(set(lab.show(f"assoc cluster=alpha user={leaver} format=account")) - {"lab4"})
    move = f"modify user where name={leaver} cluster=alpha set defaultaccount={other}"
    seconds = bare_session(site, lab, [move, f"delete user where name={leaver} cluster=alpha account=lab4"])
    seconds += bare(lab, "sacctmgr", "-nP", "show", "assoc", "woplimits", "wopinfo")
    report_floor("the bare writes and one listing after them", seconds, "an empty plan", empty)
    settle(lab)


def joiner_without_uid(site, lab, big, empty):
    """Only a load tells the controller the default account of such a user."""
    ours, loads = [], []
    for name in ("lab1", "lab2", "lab3"):
        big.members[name].append(f"early-{name}")
        big.write(site)
        ours.append(sacctsync(site, "apply", "--yes"))
        big.members[name].append(f"loaded-{name}")
        loads.append(bare_load(site, lab, [(name, f"loaded-{name}")]))
        settle(lab)
    report(f"One joiner without a uid, {big.size:,}", min(ours), "an empty plan", empty, ("at most", 1.5))
    report_floor("one bare load of one member", min(loads), "an empty plan", empty)


def settle(lab):
    """Until the controller has worked off the last write, which would slow down what is timed next."""
    bare(lab, "scontrol", "show", "assoc_mgr", "flags=assoc", "accounts=root", "users=root")


def load_or_add(site, lab, big):
    """The costs behind the choice in slurm/write/creation.py."""
    load = bare_load(site, lab, [("root", "loaded")])
    add = bare_session(site, lab, (f"add user added{n} account=root cluster=alpha" for n in range(10))) / 10
    print(f"One new member, {big.size:,}: load {load:.2f} s; add {add:.2f} s; a load is {load / add:.0f} adds")
    return load


def why_job(site, lab, big):
    """A job waits for another under its department's limit."""
    user, limit = big.members["lab0"][0], "modify account dept0 where cluster=alpha set grptres=cpu={}"
    lab.run("useradd", user)
    sacctsync(site, "apply", "--yes")  # the controller learns the uid
    lab.sacctmgr(limit.format(1))
    jobs = [lab.submit(user, "-A lab0") for _ in range(2)]
    wait_until(lambda: "1 is in use" in site.run("why", jobs[1]).stdout, "the second job waits for the first")
    pairs = [(sacctsync(site, "why", jobs[1]), sacctsync(site, "plan", "--exit-code")) for _ in range(5)]
    ours, theirs = map(min, zip(*pairs, strict=True))
    report(f"why JOB, {big.size:,}", ours, "an empty plan", theirs, ("at most", 0.33))
    for job in reversed(jobs):
        lab.cancel(job)
    lab.sacctmgr(limit.format(-1))
    return theirs


def own_usage(site, lab, big, empty):
    """An ordinary user with no files, in a lab that has an allocation, as has its department."""
    big.members["lab0"].append(USER.pw_name)
    big.limits |= {name: {"allocation": {"cpu": "1000h", "every": "year"}} for name in ("lab0", "dept0")}
    big.write(site)
    sacctsync(site, "apply", "--yes")
    home = site.write("home/.profile", "").parent
    env = {**site.env, "STATE_DIRECTORY": str(home / "state"), "PYTHONDONTWRITEBYTECODE": "1"}
    ours = [measure([*AS_USER, *COMMAND, "usage"], cwd=home, env=env)[0] for _ in range(5)]
    for name in ("lab0", "dept0"):  # they would slow the plan down
        del big.limits[name]
    big.write(site)
    sacctsync(site, "apply", "--yes")
    report(f"A user's usage, {big.size:,}", min(ours), "an empty plan", empty, ("at most", 0.25))


def turnover(site, lab, big):
    ours = []
    for round_ in range(3):
        big.turn_over(round_)
        big.write(site)
        ours.append(sacctsync(site, "apply", "--yes"))
    sacctsync(site, "plan", "--exit-code")
    turned = big.turn_over("by-hand")
    sample, seconds = turned[: SAMPLE // 2], 0
    for account, leaver, joiner in sample:
        seconds += bare(lab, "sacctmgr", "-i", "add", "user", joiner, f"account={account}", "cluster=alpha")
        # Untimed, which favours this method: Slurm would refuse to delete a default account.
        if others := set(lab.show(f"assoc cluster=alpha user={leaver} format=account")) - {account}:
            lab.sacctmgr(f"modify user where name={leaver} cluster=alpha set defaultaccount={min(others)}")
        seconds += bare(lab, "sacctmgr", "-i", "delete", "user", leaver, f"account={account}", "cluster=alpha")
    method = f"a process per change ({2 * len(sample)} timed)"
    singly = seconds / len(sample) * len(turned)
    report(f"{2 * len(turned)} changes, {big.size:,}", min(ours), method, singly, ("faster", 10))
    return singly


def main(associations=5000, rounds=3):
    big = BigSite(associations)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        lab = Lab(NEWEST, home)
        site = Site(Path(folder), lab)
        big.write(site)
        try:
            singly = one_by_one(lab, big) if rounds and associations < LARGE else None
            if rounds:
                ours = first_apply(site, lab, big, rounds)
            else:
                lab.up()
                sacctsync(site, "apply", "--yes")
            if singly:
                method = f"a process per association ({SAMPLE} timed)"
                report(f"First apply, {big.size:,}", ours, method, singly, ("faster", 30))
            empty = empty_plan(site, lab, big)
            if associations >= LARGE:
                everyday(site, lab, big, empty)
                empty = why_job(site, lab, big)
                own_usage(site, lab, big, empty)
                singly = turnover(site, lab, big)
                report_floor(
                    "one bare load", load_or_add(site, lab, big), "a tenth of a process per change", singly / 10
                )
            elif associations >= MIDDLING:
                joiner_without_uid(site, lab, big, empty)
            else:
                load_or_add(site, lab, big)
        finally:
            lab.down()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
