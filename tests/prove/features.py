"""All that a case can contain. To add a feature to the draw, add one function here.

`@configuration` changes the slurm.conf, and `@foundation` the files that the story starts from. `@edit(weight)` and
`@mishap(weight)` return events (see case.py), or nothing if the feature does not fit the site as it is now.
Put `@since(RELEASE)` below that if older releases cannot read the result, and `@from_seed(SEED)` to leave the cases of
lower seeds as they are. If a feature lets jobs start or wait in a new way, the oracle needs that rule too.
"""

from tests.prove.case import lookup
from tests.prove.oracle import flat, is_closed

CONFIGURATIONS, FOUNDATIONS, EDITS, MISHAPS = [], [], {}, {}
FIRST_RELEASES, FIRST_SEEDS = {}, {}
USERS = ["alice", "bob", "carol"]


def configuration(feature):
    CONFIGURATIONS.append(feature)
    return feature


def foundation(feature):
    FOUNDATIONS.append(feature)
    return feature


def edit(weight):
    return lambda feature: EDITS.setdefault(feature, weight) and feature


def mishap(weight):
    return lambda feature: MISHAPS.setdefault(feature, weight) and feature


def since(release):
    """For a feature that earlier releases cannot read. `--release` leaves it out."""
    return lambda feature: FIRST_RELEASES.setdefault(feature, release) and feature


def from_seed(seed):
    return lambda feature: FIRST_SEEDS.setdefault(feature, seed) and feature


def setting(path, value):
    return [{"edit": path, "to": value}]


# The configuration


@configuration
def enforcement(draw, slurm):
    slurm["safe"] = draw.chance(0.7)
    slurm["assoc_limit_stop"] = draw.chance(0.15)
    slurm["private"] = draw.chance(0.3)


@configuration
def priority(draw, slurm):
    slurm["multifactor"] = draw.chance(0.8)
    slurm["half_life"] = draw.one(0, 60, 7 * 24 * 60)
    slurm["reset"] = draw.one("MONTHLY", "YEARLY") if slurm["half_life"] == 0 else draw.one("NONE", "QUARTERLY")


@configuration
def partitions(draw, slurm):
    short, long = {"MaxTime": 60}, draw.one({}, {"MaxTime": 7 * 24 * 60})
    slurm["partitions"] = {"short": short, "long": long}
    for partition, default_time in draw.one([], [(short, 20)], [(long, 120)], *[[(short, 20), (long, 120)]] * 3):
        partition["DefaultTime"] = default_time
    for partition in (short, long):
        if draw.chance(0.4):
            partition["QOS"] = "part"
        if draw.chance(0.4):
            partition["weights"] = {"cpu": 2, "gres/gpu": 8}


@configuration
def gpus(draw, slurm):
    slurm["gpus"] = draw.chance(0.6)


@configuration
@since("0.3.0")
def second_controller(draw, slurm):
    """Jobs are submitted to the first alone."""
    slurm["beta"] = draw.chance(0.25)


@configuration
@since("0.3.0")
def wckey_enforcement(draw, slurm):
    slurm["wckeys"] = draw.chance(0.35)


# The site


@foundation
def settings(draw, files):
    files["settings"] = {"timezone": "UTC"}
    if prune := draw.one(None, None, ["users"], ["users", "accounts"], ["users", "accounts", "values"]):
        files["settings"]["prune"] = prune
    if draw.has_comments and draw.chance(0.4):
        files["settings"]["guards"] = {"grace": "1d"}
    if draw.chance(0.5):
        files["settings"]["rules"] = {"maxwall": "unlimited"}


@foundation
def qos(draw, files):
    files["qos"] = {"normal": {"priority": 0}}
    if draw.chance(0.7):
        files["qos"]["fast"] = {"priority": 0, "usagefactor": draw.one(1, 2, 4)}
    if draw.chance(0.4):
        files["qos"]["scavenger"] = {"priority": 0, "usagefactor": 0}
    if any("QOS" in partition for partition in draw.slurm["partitions"].values()):
        files["qos"]["part"] = {"priority": 0}
    for name, entry in files["qos"].items():
        if name == "part" and draw.chance(0.5):
            entry.update(grpjobs=100, grpsubmitjobs=500)  # the usual way to cap a partition
        elif draw.chance(0.25):
            entry.update(_overriding_limit(draw))
        if name != "part" and draw.chance(0.3):
            entry["flags"] = [draw.one("DenyOnLimit", "DenyOnLimit", "OverPartQOS", "UsageFactorSafe")]


@foundation
def accounts(draw, files):
    usable = {"qos": [name for name in files["qos"] if name != "part"], "defaultqos": "normal"}
    files["accounts"] = {
        "science": {"share": 100, **usable},
        "physics": {"parent": "science", "share": 10, "groups": ["physics"]},
        "quantum": {"parent": "physics", "share": 5, "groups": ["quantum"]},
        "biology": {"parent": "science", "share": 10, "groups": ["biology"]},
        "students": {"groups": ["students"], **usable},
    }
    files["groups"] = {name: draw.some(USERS, 2, 3) for name, entry in files["accounts"].items() if "groups" in entry}


@foundation
@since("0.3.0")
@from_seed(45)
def account_to_rename(draw, files):
    """No other feature knows its name."""
    files["accounts"]["optics"] = {"parent": draw.one("science", "physics"), "share": 5, "groups": ["optics"]}
    files["groups"]["optics"] = draw.some(USERS, 2, 3)


@foundation
@since("0.3.0")
def prices_and_clusters(draw, files):
    files["settings"] |= {"currency": "EUR", "prices": {"external": [{"from": -40, "cpu": 60}]}}  # 1 for a minute
    for name in ("science", "students"):
        files["accounts"][name]["prices"] = "external"
    if draw.slurm.get("beta"):
        files["settings"]["clusters"] = ["alpha", "beta"]


@foundation
def generated_accounts(draw, files):
    if draw.chance(0.5):
        entry = {"for_each": {"row": "export.csv"}, "parent": "science", "users": "{members}", "until": "{until}"}
        files["accounts"]["g-{id}"] = entry
        files["export"] = {name: {"members": draw.some(USERS, 2, 2)} for name in ("one", "two")}


@foundation
@since("0.3.0")
def delegation(draw, files):
    for name in draw.one([], [], ["science"], ["science", "students"]):
        files["accounts"][name]["delegated"] = True


@foundation
def wckeys(draw, files):
    if draw.slurm.get("wckeys"):
        for entry in files["accounts"].values():
            entry["wckeys"] = ["general"]
        files["accounts"]["physics"]["wckeys"] = ["grant", "general"]


@foundation
@since("0.3.0")
def licenses(draw, files):
    if draw.chance(0.4):
        files["licenses"] = {"matlab": {"count": 10, "allowed": {"alpha": draw.one(2, 4)}}}


# Edits of the files


def _limit(draw):
    limits = [
        {"grpjobs": draw.one(1, 2, 4, 20)},
        {"maxjobs": draw.one(1, 2)},
        {"grptres": {"cpu": draw.one(2, 6, 100)}},
        {"maxtres": {"cpu": draw.one(1, 2)}},
        {"maxwall": draw.one(15, 45, 600)},
    ]
    if draw.slurm["gpus"]:
        limits.append({"grptres": {"cpu": 100, "gres/gpu": draw.one(1, 2)}})
    return draw.one(*limits)


def _overriding_limit(draw):
    return draw.one(
        {"grpjobs": 100},
        {"grpjobs": draw.one(3, 100)},
        {"grpsubmitjobs": 500},
        {"grpjobs": 100, "grpsubmitjobs": 500},
        {"grptres": {"cpu": draw.one(8, 200)}},
        {"maxjobsperuser": draw.one(2, 50)},
        {"maxwall": draw.one(45, 600)},
    )


def _path(holder):
    account, _, user = holder.partition("/")
    return f"accounts.{account}.users.{user}" if user else f"accounts.{account}"


def _set_by_hand(draw, holder, name):
    """Whether a person has set this field on the holder, or on a member of it."""
    holders = [other for other in draw.oracle.by_hand if holder in (other, other.split("/")[0])]
    return any(limit.split()[0] == name for other in holders for limit in draw.oracle.by_hand[other])


@edit(6)
def limit(draw):
    holder = draw.holder()
    [(name, value)] = _limit(draw).items()
    if _set_by_hand(draw, holder, name):
        return None
    if "/" not in holder and name != "maxwall" and draw.chance(0.25):
        return setting(f"accounts.{holder}.members.{name}", value)
    return setting(f"{_path(holder)}.{name}", value)


@edit(2)
def qos_limit(draw):
    name, value = draw.one(*_overriding_limit(draw).items())
    return setting(f"qos.{draw.one(*draw.files['qos'])}.{name}", value)


@edit(1)
def usage_factor(draw):
    if "fast" in draw.files["qos"]:
        return setting("qos.fast.usagefactor", draw.one(1, 2, 4))
    return None


@edit(1)
def fewer_qos(draw):
    return setting(f"accounts.{draw.one('physics', 'quantum', 'biology')}.qos", ["normal"])


@edit(6)
def closing(draw):
    key, value = draw.one(("closed", True), ("closed", "grant ended"), ("until", -2), ("from", 2), ("until", 5))
    holder = draw.holder()
    path = _path(holder)
    if path == "accounts.science" and draw.chance(0.6):
        return None  # with nearly all closed, the rest of the story tells little
    if key != "closed" and {"from", "until", "allocation"} & set(lookup(draw.files, path) or {}):
        return None
    if key != "closed" and "/" in holder and lookup(draw.files, f"accounts.{holder.split('/')[0]}.members.allocation"):
        return None
    return setting(f"{path}.{key}", value)


@edit(1)
def suspension(draw):
    return setting(f"users.{draw.one(*USERS)}.closed", True)


@edit(3)
def temporary_value(draw):
    dates = draw.one({"until": 3}, {"until": 3}, {"from": 3, "until": 9}, {"until": -2})
    return setting(f"{_path(draw.holder())}.temporary", [dates | _limit(draw)])


@edit(8)
def allocation(draw):
    account = draw.account()
    if {"from", "until"} & set(draw.files["accounts"][account]):
        return None
    tres = draw.one("cpu", "cpu", "billing", "gres/gpu" if draw.slurm["gpus"] else "cpu")
    entry = {tres: f"{draw.one(200, 1000, 1000, 6_000_000)}min", "every": draw.one("month", "year"), "from": -10}
    entry |= draw.one({}, {}, {}, {}, {"until": -2}, {"used_up": "warn"})
    return setting(f"accounts.{account}.allocation", entry | _perhaps_pooled(draw))


@edit(8)
@since("0.3.0")
def grants(draw):
    """They are listed in the order in which they end."""
    account = draw.account()
    if {"from", "until"} & set(draw.files["accounts"][account]):
        return None
    tres, unit = draw.one(("cpu", "min"), ("billing", "min"), ("money", ""), ("money", ""))
    over, free, credit, coming = {"from": -20, "until": -2}, {"from": -10, "every": "month"}, {"from": -5}, {"from": 3}
    dates = draw.one([over, free, credit], [free, credit], [free, credit, coming], [over, coming], [credit])
    listed = [{tres: f"{draw.one(100, 500, 500, 1000)}{unit}", **span} for span in dates]
    return setting(f"accounts.{account}.allocation", {"grants": listed} | _perhaps_pooled(draw))


@edit(3)
@since("0.3.0")
def hours_for_a_member(draw):
    member = draw.one(*draw.members())
    path = draw.one(_path(member), f"accounts.{member.split('/')[0]}.members")
    named = lookup(draw.files, f"accounts.{member.split('/')[0]}.users") or {}
    if any({"from", "until"} & set(entry) for entry in named.values()):
        return None
    dates = draw.one({"from": -10}, {"from": -10}, {"from": -10, "until": -2})
    return setting(f"{path}.allocation", {"cpu": f"{draw.one(200, 1000)}min", "every": "month", **dates})


@edit(4)
@since("0.3.0")
def in_place_of_the_stop(draw):
    account = draw.account()
    if {"from", "until"} & set(draw.files["accounts"][account]):
        return None
    fallbacks = [{"fallback_qos": name} for name in draw.files["qos"] if name in {"fast", "scavenger"}]
    entry = {"cpu": "800min", "every": "month", "from": -10, **draw.one({}, {"until": -2})}
    return setting(f"accounts.{account}.allocation", entry | {"used_up": draw.one({"set": {"grpjobs": 2}}, *fallbacks)})


def _perhaps_pooled(draw):
    return {"pooled": True} if draw.slurm.get("beta") and draw.chance(0.7) else {}


@edit(2)
def extra_hours(draw):
    if account := draw.account(
        lambda entry: "allocation" in entry and not {"until", "grants"} & set(entry["allocation"])
    ):
        tres = next(iter(draw.files["accounts"][account]["allocation"]))
        return setting(f"accounts.{account}.allocation.extra", [{tres: "5000min", "date": -1}])
    return None


@edit(3)
def leaver_or_joiner(draw):
    if "users" not in draw.files["settings"].get("prune", []):
        return None
    group, user = draw.one(*draw.files["groups"]), draw.one(*USERS)
    if members := sorted(set(draw.files["groups"][group]) ^ {user}):
        return setting(f"groups.{group}", members)
    return None


@edit(1)
def exclusion(draw):
    return setting("settings.exclude_users", [draw.one(*USERS)])


@edit(3)
def export_row(draw):
    if len(draw.files.get("export", {})) < 2:
        return None
    row = draw.one(*draw.files["export"])
    return draw.one(setting(f"export.{row}", None), setting(f"export.{row}.until", -2))


@edit(1)
def move(draw):
    return setting("accounts.quantum.parent", draw.one("physics", "biology", "science"))


@edit(80)
@since("0.3.0")
@from_seed(45)
def new_name(draw):
    """First the account gets hours and uses some, so that there is something to take along."""
    entry = draw.files["accounts"].get("optics")
    if not entry:
        return None
    members = [member for member in draw.members() if member.startswith("optics/")]
    if not any(member.startswith("optics/") for _, _, member, _ in draw.oracle.past_use):
        member, used = draw.one(*members), draw.one(900, 1200)
        if {"from", "until", "users"} & set(entry) or any(it.startswith(f"{member}/") for it in draw.oracle.added):
            return None
        hours = {"cpu": "1000min", "every": "month", "from": -10}
        path = draw.one("accounts.optics.allocation", "accounts.optics.allocation", f"{_path(member)}.allocation")
        return [{"use": member, "minutes": dict.fromkeys(("cpu", "billing", "gres/gpu"), used)}, *setting(path, hours)]
    if not draw.steps:
        return None
    return setting("accounts.photonics", entry | {"renamed_from": "optics"}) + setting("accounts.optics", None)


@edit(4)
def key_of_an_account(draw):
    if draw.slurm.get("wckeys"):
        path = f"accounts.{draw.one('physics', 'biology', 'students')}.wckeys"
        return setting(path, sorted(set(lookup(draw.files, path)) ^ {"grant"}))
    return None


@edit(4)
def allowed_licenses(draw):
    if "licenses" in draw.files:
        return setting("licenses.matlab.allowed.alpha", draw.one(1, 1, 3, 8))
    return None


@edit(12)
def revert(draw):
    """Takes an earlier edit back, by preference one on which a mishap has just fallen."""
    changed = [path for path in draw.edited if lookup(draw.files, path) != lookup(draw.first_files, path)]
    changed = [path for path in changed if lookup(draw.files, path) is not None or not path.startswith("accounts.")]
    changed = [path for path in changed if not path.endswith(".until") or lookup(draw.files, path) is not None]
    changed = [path for path in changed if not path.startswith("accounts.") or path.count(".") > 1]  # not a new name
    struck = [path for path in changed if draw.struck and path.rpartition(".")[0] == _path(draw.struck)]
    if not changed or not draw.steps:
        return None
    path = draw.one(*(struck or changed))
    return setting(path, lookup(draw.first_files, path))


# What happens outside the files


@mishap(4)
def hand_edit(draw):
    """Only ever tightens, so that no job starts before the next run has had its say."""
    holder = draw.holder()
    if draw.oracle.is_overlaid(holder):
        return None
    values = draw.one({"grpjobs": 3}, {"grptres": {"cpu": 7, "node": 9}}, {"grptresmins": {"cpu": 90_000_000}})
    if set(flat(values)) & set(draw.oracle.values(holder)):
        values = {"maxjobs": 0}
    return [{"hand": holder, "set": values}]


@mishap(3)
def association_for_a_partition(draw):
    members = draw.members()
    closed = [member for member in members if is_closed(draw.oracle.entry(member))]
    holder = f"{draw.one(*(closed or members))}/{draw.one(*draw.slurm['partitions'])}"
    if "prune" in draw.files["settings"] or holder in draw.oracle.added:
        return None
    return [{"add": holder}]


@mishap(8)
def coordinators_member(draw):
    oracle, account, user = draw.oracle, draw.account(), draw.one(*USERS)
    if not oracle.is_delegated(account) or user == oracle.excluded():
        return None
    if draw.chance(0.5) and f"{account}-sub" not in oracle.sub_accounts:
        return [{"admit": f"{account}-sub/{user}", "under": account}]
    if f"{account}/{user}" in oracle.members | oracle.leavers | oracle.admitted:
        return None
    return [{"admit": f"{account}/{user}"}]


@mishap(4)
def overwritten_comment(draw):
    overlaid = [holder for holder in [*draw.oracle.accounts, *draw.members()] if draw.oracle.is_overlaid(holder)]
    if draw.has_comments and overlaid:
        return [{"comment": draw.one(*overlaid), "to": "see ticket 4711"}]
    return None


@mishap(5)
def past_use(draw):
    account = draw.account(lambda entry: "allocation" in entry)
    members = [it for it in draw.members() if account in draw.oracle.above(it) or "allocation" in draw.oracle.entry(it)]
    members = [member for member in members if not any(it.startswith(f"{member}/") for it in draw.oracle.added)]
    if not members:
        return None
    used = draw.one(900, 900, 1200)
    event = {"use": draw.one(*members), "minutes": dict.fromkeys(("cpu", "billing", "gres/gpu"), used)}
    if draw.slurm.get("beta") and draw.chance(0.6):
        event["cluster"] = "beta"
    if draw.chance(0.3):
        return [event | {"day": -7}, {"lose": "state"}]  # the cache takes that day for final
    return [event]


@mishap(2)
def lost_state_folder(draw):
    return [{"lose": "state"}]
