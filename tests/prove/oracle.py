"""Says whether a job should start, from the files and the story alone. It never asks Slurm or sacctsync.

The answer is a list of obstacles. A job with none must start, and a job with a sure one must not. Where the manual
leaves the result open, the obstacle is not sure, and either result passes.
"""

import math
from collections import Counter
from typing import NamedTuple

from tests.prove.case import edited

IMPLIED_MAXWALL = 3 * 24 * 60
GRANTED_TRES = {"cpu", "gres/gpu", "billing", "money"}  # a CPU-minute costs 1
SAME_LIMIT_IN_A_QOS = {"maxjobs": "maxjobsperuser"}


class Obstacle(NamedTuple):
    cause: str  # such as "closed", "left", "allocation", "forgotten", or a limit's name
    holder: str
    sure: bool = True


def flat(values):
    """The limits by name. Each TRES is a limit of its own, such as "grptres cpu"."""
    limits = {}
    for name, value in values.items():
        if name in {"grptres", "maxtres", "grptresmins"}:
            limits |= {f"{name} {tres}": amount for tres, amount in value.items()}
        else:
            limits[name] = value
    return limits


def in_dates(entry, day=0):
    return entry.get("from", day) <= day <= entry.get("until", day)


def in_force(entry):
    """The entry's values, under those of its temporary items that apply today."""
    values = flat(entry)
    for item in filter(in_dates, entry.get("temporary", [])):
        values |= flat({name: value for name, value in item.items() if name not in {"from", "until"}})
    return values


def is_closed(entry):
    return bool(entry.get("closed")) or not in_dates(entry)


def minutes(amount):
    return int(amount.removesuffix("min"))


def charged(grants, amounts, day, used):
    """What each grant has left after this use. They are in the order in which they end."""
    left = []
    for grant, amount in zip(grants, amounts, strict=True):
        taken = min(amount, used) if in_dates(grant, day) else 0
        left.append(amount - taken)
        used -= taken
    return left


class Oracle:
    def __init__(self, slurm, files, has_comments):
        self.slurm, self.files, self.has_comments = slurm, files, has_comments
        self.by_hand = {}  # holder to its values
        self.added = set()  # associations for a partition, which the files do not name
        self.admitted = set()  # members of delegated accounts whom the files do not name
        self.sub_accounts = {}  # those that the files do not name, each with its parent
        self.past_use = []  # (day, cluster, member, minutes by TRES)
        self.forgotten = set()  # holders whose earlier values no record has any more
        self._unnoticed = set()  # on 22.05, those that were out of the files when the record was lost
        self._fallbacks = set()  # QOS to which a used-up allocation may have given access
        self.removed = set()  # members whom a run was free to delete
        self.accounts = {}  # every account that the files have had, as they last had it
        self.new_names = {}  # by the earlier name
        self._stale_limits = set()  # holders under an earlier name, which keep the limits that an allocation had set
        self.undeclared = set()  # new names that the story has taken back: such an account is left alone, or pruned
        self.members, self.leavers = set(), set()
        self._former_keys = set()  # (user, key): it may stay for their jobs, or while they are leaving
        self.submitted = {}  # job name to what Slurm fixed about the job when it took it
        self._real_use = Counter()  # by member and TRES, no less than what this case's own jobs have used
        self._applied, self._state_lost = files, False
        self.apply()

    # The story

    def happen(self, event):
        match event:
            case {"edit": path, "to": value}:
                self.files = edited(self.files, path, value)
            case {"hand": holder, "set": values}:
                self.by_hand[holder] = self.by_hand.get(holder, {}) | flat(values)
            case {"add": holder}:
                self.added.add(holder)
            case {"admit": holder}:
                self.admitted.add(holder)
                if "under" in event:
                    self.sub_accounts[holder.split("/")[0]] = event["under"]
            case {"use": holder, "minutes": used}:
                where = event.get("cluster", "alpha"), holder
                self.past_use.append((event.get("day", 0), *where, used | {"money": used.get("cpu", 0)}))
            case {"lose": "state"}:
                self._state_lost = True

    def apply(self):
        """A run has made Slurm match the files."""
        if self._state_lost:
            self._forget()
        for name, entry in self.accounts.items():
            self.accounts[name] = entry | {"closed": "no longer generated"}
        self.accounts |= self._declared_accounts()
        self._follow_new_names()
        self._fallbacks |= {self._in_place_of_the_stop(name).get("fallback_qos") for name in self.accounts} - {None}
        declared = self._declared_members()
        excluded = {member for member in self.admitted if member.split("/")[1] == self.excluded()}
        self.forgotten |= excluded  # if jobs put off their removal, they are back once the exclusion ends
        self.admitted -= declared | excluded
        former, self.members = self.members, declared | self.admitted
        self.leavers = (self.leavers | former) - self.members
        self._former_keys |= self._keys_of(self.members | self.leavers)
        if "guards" not in self.files["settings"]:
            self.removed |= former - self.members
        for holder in self.removed & set(self.by_hand):
            self.forgotten.add(holder)
        for holder, values in self.by_hand.items():
            declared = {name.split()[0] for name in flat(self.entry(holder))}
            self.by_hand[holder] = {name: value for name, value in values.items() if name.split()[0] not in declared}
        if "values" in self.files["settings"].get("prune", []):
            self.by_hand = {holder: values for holder, values in self.by_hand.items() if self._is_left_alone(holder)}
        for submission in self.submitted.values():
            self._reconsider(submission)
        self._applied, self._state_lost = self.files, False

    def _follow_new_names(self):
        """An account under its earlier name is closed and kept, with its members. Its allocation goes on elsewhere."""
        declared = self._declared_accounts()
        self.undeclared |= set(self.new_names.values()) - set(declared)
        self._stale_limits = {holder for holder in self._stale_limits if holder.split("/")[0] not in declared}
        self.new_names = {entry["renamed_from"]: name for name, entry in declared.items() if "renamed_from" in entry}
        for name in self.new_names.keys() & self.accounts.keys():
            members = [member for member in self.members - self.admitted if member.startswith(f"{name}/")]
            self._stale_limits |= {holder for holder in [name, *members] if "allocation" in self.entry(holder)}
            users = [member.split("/")[1] for member in members]
            self.accounts[name] = {"parent": self.accounts[name]["parent"], "users": users, "closed": "renamed"}

    def _payers(self, member):
        """The holders for whom a member's use counts."""
        account, user = member.split("/")
        if account in self.new_names:
            return self.above(f"{self.new_names[account]}/{user}")
        renamed = [self.new_names[name] for name in self.above(member) if name in self.new_names]
        return self.above(member) + renamed

    def _forget(self):
        """A run without its record cannot tell a deleted line from a hand edit. Marks keep all but plain values."""
        before = Oracle(self.slurm, self._applied, self.has_comments)
        after = Oracle(self.slurm, self.files, self.has_comments)
        for holder in [*self.accounts, *self.members, *self.leavers, *(f"qos {name}" for name in self.files["qos"])]:
            had, has = before.entry(holder), after.entry(holder)
            deleted = set(flat(had)) - set(flat(has)) - {"closed", "from", "until", "allocation"}
            if deleted or (holder.startswith("qos ") and "temporary" in had):
                self.forgotten.add(holder)
            if not self.has_comments and self.is_overlaid(holder):
                self.forgotten.add(holder)
        if not self.has_comments:
            self._unnoticed |= (self.members | self.leavers) - self.admitted - after.members
            self._unnoticed |= set(before.accounts) - set(after.accounts)
            self.forgotten |= self._unnoticed

    def submit(self, job):
        account_list = self._nearest(self._association(job), "qos")[1] or ["normal"]
        self.submitted[job.name] = {
            "job": job,
            "association": self._association(job),
            "member": f"{job.account}/{job.user}" in self.members,
            "has its key": not job.wckey or (job.user, job.wckey) in self._keys_of(self.members),
            "time limits": self._time_limits(job),
            "lost its qos": job.qos not in account_list,
        }

    def ran(self, job, minutes):
        """Its QOS's factor may have been higher a moment ago."""
        factor = max(self.factor(job), 4 if job.qos == "fast" else 0)
        for tres in GRANTED_TRES:
            self._real_use[f"{job.account}/{job.user}", tres] += self.amount(job, tres) * minutes * factor

    def _really_used(self, holder, tres):
        return sum(
            self._real_use[member, tres] for member in self.members | self.leavers if holder in self._payers(member)
        )

    def _reconsider(self, submission):
        """Slurm may or may not give a queued job a new time limit, or its QOS back."""
        job = submission["job"]
        submission["time limits"] |= self._time_limits(job)
        submission["lost its qos"] |= job.qos not in (self._nearest(submission["association"], "qos")[1] or ["normal"])

    # The files

    def _declared_accounts(self):
        accounts = {name: entry for name, entry in self.files["accounts"].items() if "for_each" not in entry}
        for name, row in self.files.get("export", {}).items():
            entry = {"parent": self.files["accounts"]["g-{id}"]["parent"], "users": row["members"]}
            if "until" in row:
                entry["until"] = row["until"]
            accounts[f"g-{name}"] = entry
        return accounts | {name: {"parent": parent} for name, parent in self.sub_accounts.items()}

    def is_delegated(self, holder):
        return any(self.entry(above).get("delegated") for above in self.above(holder))

    def _is_left_alone(self, holder):
        """Whether its undeclared values are its coordinators'."""
        return any(self.entry(above).get("delegated") for above in self.above(holder)[1:])

    def _declared_members(self):
        members = set()
        for name, entry in self.accounts.items():
            in_groups = [user for group in entry.get("groups", []) for user in self.files["groups"][group]]
            users = [*entry.get("users", []), *in_groups]
            members |= {f"{name}/{user}" for user in users if user != self.excluded()}
        return members

    def _keys_of(self, members):
        pairs = (member.split("/") for member in members)
        return {(user, key) for account, user in pairs for key in self.entry(account).get("wckeys", [])}

    def excluded(self):
        return self.files["settings"].get("exclude_users", [None])[0]

    def entry(self, holder):
        """What the files say of an association or of a "qos NAME"."""
        if holder.startswith("qos "):
            return self.files["qos"].get(holder.removeprefix("qos "), {})
        account, *member = holder.split("/")
        entry = self.accounts.get(account, {})
        if not member:
            return entry
        if account in self.sub_accounts:
            above = self.entry(f"{self.sub_accounts[account]}/{member[0]}")
            return {key: value for key, value in above.items() if key in {"closed", "from", "until"}}
        if len(member) > 1 and not self.is_delegated(account):
            return {}
        users = entry.get("users")
        own = users.get(member[0], {}) if isinstance(users, dict) else {}
        return entry.get("members", {}) | own

    def values(self, holder):
        return self.by_hand.get(holder, {}) | in_force(self.entry(holder)) | self._reduced(holder)

    def _reduced(self, holder):
        """The values that a used-up allocation sets in place of stopping jobs."""
        values = self._in_place_of_the_stop(holder).get("set", {})
        return values if values and (0, 0) in self._balance(holder).values() else {}

    def _in_place_of_the_stop(self, holder):
        used_up = self.entry(holder).get("allocation", {}).get("used_up", {})
        return {"warn": True} if used_up == "warn" else used_up

    def is_overlaid(self, holder):
        """Whether sacctsync has reason to put values of its own on this holder."""
        if holder.startswith("qos "):
            return False
        entry, user = self.entry(holder), "".join(holder.split("/")[1:2])
        if user and ("/".join(holder.split("/")[:2]) not in self.members or self._is_suspended(user)):
            return True
        return is_closed(entry) or "allocation" in entry or "temporary" in entry

    def is_plainly_shut(self, job):
        """Whether its member is closed or has left, and no QOS lets it into the queue all the same."""
        member = f"{job.account}/{job.user}"
        if self._association(job) != member or any("grpsubmitjobs" in self.values(q) for q in self._qos_order(job)):
            return False
        return member not in self.members or any(is_closed(self.entry(holder)) for holder in self.above(member))

    def _is_suspended(self, user):
        return is_closed(self._applied.get("users", {}).get(user, {})) or is_closed(self._user(user))

    def _user(self, user):
        return self.files.get("users", {}).get(user, {})

    def above(self, holder):
        """The holder, and the accounts above it."""
        account = holder.split("/")[0]
        chain = [holder] if account != holder else []
        while account in self.accounts:
            chain.append(account)
            account = self.accounts[account].get("parent")
        return chain

    def _nearest(self, association, limit):
        for holder in self.above(association):
            if limit in self.values(holder):
                return holder, self.values(holder)[limit]
        return None, None

    # A job

    def _association(self, job):
        for_partition = f"{job.account}/{job.user}/{job.partition}"
        return for_partition if for_partition in self.added else f"{job.account}/{job.user}"

    def holders(self, job):
        """All whose values bear on the job."""
        member = f"{job.account}/{job.user}"
        return {member, *self.above(self.submitted[job.name]["association"]), *self._qos_order(job)}

    def _qos_order(self, job):
        own = f"qos {job.qos}"
        if not self.slurm["partitions"][job.partition].get("QOS"):
            return [own]
        return [own, "qos part"] if self._has_flag(job, "OverPartQOS") else ["qos part", own]

    def _has_flag(self, job, flag):
        return flag in self.values(f"qos {job.qos}").get("flags", [])

    def factor(self, job):
        return self.values(f"qos {job.qos}").get("usagefactor", 1)

    def _in_force_for(self, job, association, limit):
        """The (holder, value) pairs that bind the job. The first QOS that sets a limit replaces all others."""
        name = SAME_LIMIT_IN_A_QOS.get(limit, limit)
        for qos in self._qos_order(job):
            if name in self.values(qos):
                return [(qos, self.values(qos)[name])]
        found = [
            (holder, self.values(holder)[limit]) for holder in self.above(association) if limit in self.values(holder)
        ]
        return found if limit.startswith("grp") else found[:1]

    def _time_limits(self, job):
        """The time limits that Slurm may give the job."""
        partition = self.slurm["partitions"][job.partition]
        if job.minutes or "DefaultTime" in partition:
            return {job.minutes or partition["DefaultTime"]}
        for _, written in self._in_force_for(job, self._association(job), "maxwall"):
            return {written}
        if "MaxTime" in partition:
            return {partition["MaxTime"]}
        # The implied maxwall is held if it would strand jobs in another partition.
        return {math.inf} if "rules" in self.files["settings"] else {IMPLIED_MAXWALL, math.inf}

    def amount(self, job, tres):
        weights = self.slurm["partitions"][job.partition].get("weights", {"cpu": 1, "gres/gpu": 0})
        billing = job.cpus * weights["cpu"] + job.gpus * weights["gres/gpu"]
        return {"cpu": job.cpus, "gres/gpu": job.gpus, "billing": billing, "money": job.cpus, "node": 1}[tres]

    def obstacles(self, job, running):
        """What keeps one part of a submitted job from starting while these parts of jobs run."""
        found = [*self._closings(job), *self._limits(job, running), *self._times(job), *self._allocations(job, running)]
        found += self._keys_and_licenses(job, running)
        forgotten = self.forgotten & self.holders(job)
        if any(holder.startswith("qos ") for holder in forgotten):
            forgotten = self.holders(job)
        if forgotten:
            found = [obstacle._replace(sure=obstacle.sure and self._needs_no_record(obstacle)) for obstacle in found]
            found.append(Obstacle("forgotten", min(forgotten), sure=False))
        return found

    def _keys_and_licenses(self, job, running):
        if not self.submitted[job.name]["has its key"]:
            yield Obstacle("wckey", job.user, sure=(job.user, job.wckey) not in self._former_keys)
        asked = sum(other.licenses for other in [job, *running])
        if job.licenses and asked > self.files["licenses"]["matlab"]["allowed"]["alpha"]:
            yield Obstacle("licenses", "matlab")

    def _needs_no_record(self, obstacle):
        return obstacle.cause in {"closed", "allocation"} and obstacle.holder not in self._unnoticed

    def _closings(self, job):
        member, submission = f"{job.account}/{job.user}", self.submitted[job.name]
        for holder in self.above(member):
            if is_closed(self.entry(holder)) and (holder != member or member in self.members):
                yield Obstacle("closed", holder)
        if is_closed(self._user(job.user)):
            yield Obstacle("closed", member)
        if not submission["member"]:
            yield Obstacle("left", member, sure=member not in self.members)
        elif member not in self.members and (
            job.user == self.excluded() or self.entry(member) or self.by_hand.get(member)
        ):
            # A leaver's queued jobs run, but the files no longer say under which limits.
            yield Obstacle("left", member, sure=False)
        if submission["lost its qos"]:
            holder, allowed = self._nearest(submission["association"], "qos")
            is_lent = job.qos in self._fallbacks
            yield Obstacle("qos", holder or member, sure=job.qos not in (allowed or ["normal"]) and not is_lent)

    def _limits(self, job, running):
        association = self.submitted[job.name]["association"]
        is_member = f"{job.account}/{job.user}" in self.members
        for limit in ("grpjobs", "maxjobs", "grptres cpu", "grptres gres/gpu", "maxtres cpu", "maxtres gres/gpu"):
            name, _, tres = limit.partition(" ")
            for holder, allowed in self._in_force_for(job, association, limit):
                sharing = [job, *(other for other in running if self._shares(other, job, name, holder))]
                asked = sum(self.amount(other, tres) for other in sharing) if tres else len(sharing)
                if asked > allowed and (not tres or self.amount(job, tres)):
                    cause = "allocation" if name in self._reduced(holder) else name
                    yield Obstacle(cause, holder, sure=is_member or "/" not in holder)
                elif name == "maxtres" and job.shape == "heterogeneous" and 2 * asked > allowed:
                    yield Obstacle(name, holder, sure=False)  # some checks add the parts up

    def _shares(self, other, job, limit, holder):
        """Whether a running job counts towards this limit of the job."""
        association = self.submitted[other.name]["association"]
        if limit == "maxtres":
            return False
        if holder.startswith("qos "):
            return holder in self._qos_order(other) and (limit != "maxjobs" or other.user == job.user)
        if limit == "maxjobs":
            return association == self.submitted[job.name]["association"]
        return holder in self.above(association)

    def _times(self, job):
        submission, partition = self.submitted[job.name], self.slurm["partitions"][job.partition]
        limits = submission["time limits"]
        if max(limits) > partition.get("MaxTime", math.inf):
            yield Obstacle("partition", job.partition, sure=min(limits) > partition["MaxTime"])
        scale = self.factor(job) if self._has_flag(job, "UsageFactorSafe") else 1
        has_own_time = bool(job.minutes) or "DefaultTime" in partition
        for holder, allowed in self._in_force_for(job, submission["association"], "maxwall"):
            if max(limits) * scale > allowed:
                yield Obstacle("maxwall", holder, sure=has_own_time)
        if scale > 1 and not has_own_time and "rules" not in self.files["settings"]:
            yield Obstacle("maxwall", job.account, sure=False)  # the implied one, times the factor
        if not has_own_time:
            for holder, _ in self._in_force_for(job, submission["association"], "grptresmins cpu"):
                yield Obstacle("grptresmins", holder, sure=False)  # a person's own quota strands such jobs

    def _allocations(self, job, running):
        member = f"{job.account}/{job.user}"
        for holder in self.above(member):
            if holder in self._stale_limits:
                yield Obstacle("allocation", holder, sure=False)
            is_fallback = job.qos == self._in_place_of_the_stop(holder).get("fallback_qos")
            for tres, (least, most) in self.left(holder).items():
                if not self.factor(job) or not self.amount(job, tres) or (is_fallback and most <= 0):
                    continue
                found = []
                if least <= 0:
                    found = [Obstacle("allocation", holder, sure=most <= 0)]
                elif self.slurm["safe"] and self.slurm["multifactor"] and tres != "money":
                    below = [other for other in running if holder in self.above(f"{other.account}/{other.user}")]
                    found = self._does_not_fit(job, below, holder, tres, least, most)
                is_open = is_fallback or (holder == member and member not in self.members)
                yield from (obstacle._replace(sure=obstacle.sure and not is_open) for obstacle in found)

    def _does_not_fit(self, job, running, holder, tres, least, most):
        """Under `safe`, a job starts only if its whole time limit fits beside those of the running jobs."""
        has_no_end = math.inf in self.submitted[job.name]["time limits"]
        if has_no_end and most < IMPLIED_MAXWALL and "extra" not in self.entry(holder)["allocation"]:
            return  # no such job could ever fit, so the allocation must be enforced by stopping
        if sum(self._cost(one, tres, max) for one in [job, *running]) > least:
            judged = self._cost(job, tres, min)
            if not self._has_flag(job, "UsageFactorSafe"):
                # Slurm adds only the plain price to what running jobs hold, and has no limit that would add more.
                judged /= max(self.factor(job), 1)
            too_much = judged + sum(self._cost(other, tres, min) for other in running) > most
            too_much |= self._cost(job, tres, min) > most
            yield Obstacle("allocation", holder, sure=too_much and self._slurm_can_count_ahead(holder))

    def _cost(self, job, tres, pick):
        rate = self.factor(job) * self.amount(job, tres)
        return rate and rate * pick(self.submitted[job.name]["time limits"])

    def _slurm_can_count_ahead(self, holder):
        """Elsewhere an allocation may be enforced by stopping starts once it is used up."""
        if "/" in holder and any(added.startswith(f"{holder}/") for added in self.added):
            return False
        partitions = self.slurm["partitions"].values()
        return not self.slurm["assoc_limit_stop"] and all("DefaultTime" in partition for partition in partitions)

    def left(self, holder):
        """The balance, if it is one that stops jobs."""
        return {} if {"warn", "set"} & set(self._in_place_of_the_stop(holder)) else self._balance(holder)

    def _balance(self, holder):
        """By TRES, the least and the most minutes that the holder's allocation can have left."""
        allocation = self.entry(holder).get("allocation", {})
        grants, found = allocation.get("grants", [allocation]), {}
        for tres in GRANTED_TRES & set(grants[0]):
            amounts = [minutes(grant[tres]) for grant in grants]
            amounts[0] += sum(minutes(extra.get(tres, "0")) for extra in allocation.get("extra", []))
            slack = sum(amounts) / 100
            for day, cluster, member, used in sorted(self.past_use, key=lambda use: use[0]):
                if holder in self._payers(member) and (cluster == "alpha" or allocation.get("pooled")):
                    amounts = charged(grants, amounts, day, used.get(tres, 0))
            left = sum(amount for grant, amount in zip(grants, amounts, strict=True) if in_dates(grant))
            if left <= 0 or not in_dates(self.entry(holder)):
                found[tres] = (0, 0)
            else:
                found[tres] = (left - slack - self._really_used(holder, tres), left + slack)
        return found

    def may_block_the_queue(self, job, running):
        """Under assoc_limit_stop, a job that waits for a limit on TRES keeps all later jobs waiting."""
        if not self.slurm["assoc_limit_stop"]:
            return False
        grpjobs_is_overridden = any("grpjobs" in self.values(f"qos {name}") for name in self.files["qos"])
        has_free_qos = any(self.values(f"qos {name}").get("usagefactor") == 0 for name in self.files["qos"])
        for obstacle in self.obstacles(job, running):
            if obstacle.cause in {"grptres", "maxtres", "grptresmins", "forgotten"}:
                return True
            if obstacle.cause in {"closed", "left", "allocation"} and (
                grpjobs_is_overridden or has_free_qos or self._fallbacks
            ):
                return True
            if obstacle.cause == "allocation" and "gres/gpu" in self.left(obstacle.holder):
                return True
        return False
