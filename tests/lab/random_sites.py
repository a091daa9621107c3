"""Random sites, and a judge that holds real Slurm against one without any of sacctsync's code."""

ACCOUNTS = [f"a{n}" for n in range(9)]
USERS = [f"u{n}" for n in range(8)]
# Slurm takes each of the names with a _ for another here, or for a path: bio/lab, or u0's partition debug.
COLLIDING_ACCOUNTS = ["a0", "a1", "a2", "lab_1", "lab11", "bio", "lab", "bio_lab", "debug"]
COLLIDING_USERS = ["u0", "u1", "u2", "u3", "u4", "first_last", "first.last", "u0_debug"]
LOOKALIKES = {"lab11": "lab_1", "lab": "bio_lab"}  # a role on the second can reach the first
QOS = {"low": {"priority": 1}, "high": {"priority": 9}}
NO_GUARDS = {"max_removals": 10**6, "max_removal_percent": 100, "max_account_percent": 100}


def random_site(random, accounts=ACCOUNTS, users=USERS):
    """The contents of an accounts.yaml. Any account may be above any other."""
    site = {"free": {"maxwall": 360, "maxnodes": 1}}
    for name in random.sample(accounts, random.randint(3, len(accounts))):
        choices = {
            "parent": ["root", *site, *list(site)[-2:] * 3],
            "share": [0, 1, 5, 40, "parent"],
            "maxwall": [30, 360, 720, 4320],
            "maxnodes": [1, 2, 64],
            "maxjobs": [3, 50],
            "maxtres": [{"cpu": 8}, {"cpu": 4, "gres/gpu:a100": 1}],
            "grptres": [{"cpu": 100}, {"mem": 2048}],
        }
        chances = {"parent": 0.7, "share": 0.6}
        account = {
            key: random.choice(values) for key, values in choices.items() if random.random() < chances.get(key, 0.25)
        }
        if random.random() < 0.25:
            qos = random.choice(list(QOS))
            account |= {"qos": random.choice([[qos], [f"+{qos}"], [qos, "normal"]]), "defaultqos": qos}
        members = [None] * 5 + [
            {"maxjobs": 2},
            {"maxnodes": 3},
            {"partitions": ["debug"]},
            {"partitions": ["*", "main"]},
        ]
        account["users"] = {user: random.choice(members) for user in random.sample(users, random.randint(0, 4))}
        site[name] = account
    return site


def colliding_site(random, earlier):
    """The contents of an accounts.yaml and a users.yaml. Half of the accounts that stay keep most of their members."""
    site = random_site(random, COLLIDING_ACCOUNTS, COLLIDING_USERS)
    if "lab" in site and "bio" in list(site)[: list(site).index("lab")]:
        site["lab"]["parent"] = "bio"
    rows = [None, None, {"partitions": ["debug"]}, {"partitions": ["main", "debug"]}, {"partitions": ["*", "debug"]}]
    for name, account in site.items():
        if name in earlier and random.random() < 0.5:
            staying = (user for user in earlier[name].get("users", ()) if random.random() < 0.8)
            account["users"] = {user: random.choice(rows) for user in staying}
    members = sorted({user for account in site.values() for user in account.get("users", ())})
    for account in site.values():
        if members and random.random() < 0.3:
            account["coordinators"] = [random.choice(members)]
    admins = (user for user in members if random.random() < 0.25)
    return site, {user: {"adminlevel": random.choice(["operator", "administrator"])} for user in admins}


def expected_rows(site):
    """(account, user, partition) to its parent and the limits that hold there."""

    def account_row(name):
        own = site[name]
        share = own.get("share", 1)
        parent = own.get("parent", "free" if share == 1 and name != "free" else "root")
        above = {"maxwall": 4320, "qos": {"normal"}} if parent == "root" else account_row(parent)
        return inherit(above, own) | {"parent": parent, "share": share, "grptres": own.get("grptres", {})}

    def inherit(above, own):
        row = {key: own.get(key, above.get(key)) for key in ("maxwall", "maxjobs", "defaultqos")}
        nodes = {"node": own["maxnodes"]} if "maxnodes" in own else {}
        listed = own.get("qos", [])
        kept = above["qos"] if not listed or listed[0][0] == "+" else set()
        row["qos"] = kept | {name.lstrip("+") for name in listed}
        return row | {"maxtres": above.get("maxtres", {}) | own.get("maxtres", {}) | nodes}

    rows = {}
    for name, account in site.items():
        rows[name, "", ""] = account_row(name)
        for user, own in account.get("users", {}).items():
            for partition in (own or {}).get("partitions", ["*"]):
                member = inherit(rows[name, "", ""], own or {}) | {"parent": "", "share": 1, "grptres": {}}
                rows[name, user, partition.strip("*")] = member
    return rows


def association_ids(lab, cluster="alpha"):
    rows = (row.split("|") for row in lab.show(f"assoc cluster={cluster} format=account,user,partition,id"))
    return {tuple(row[:3]): row[3] for row in rows}


def clock(minutes):
    days, time = minutes // 1440, f"{minutes // 60 % 24:02}:{minutes % 60:02}:00"
    return f"{days}-{time}" if days else time


def entries(text):
    return dict(entry.split("=") for entry in text.split(",") if entry)


def assert_slurm_matches(lab, site, held=frozenset()):
    """`held` rows may be there or not."""
    expected = {key: row for key, row in expected_rows(site).items() if key not in held}
    columns = "account,user,partition,parentname,share,maxwall,maxjobs,qos,defaultqos,maxtres,grptres"
    rows = (row.split("|") for row in lab.show(f"assoc cluster=alpha format={columns}"))
    stored = {tuple(row[:3]): [*row[3:9], entries(row[9]), entries(row[10])] for row in rows if row[0] != "root"}
    enforced = {key: record for key, record in lab.enforced().items() if key[0] != "root"}
    assert stored.keys() == enforced.keys()
    assert stored.keys() - held == expected.keys()
    for key, row in expected.items():
        maxtres = {name: str(amount) for name, amount in row["maxtres"].items()}
        grptres = {name: "2G" if name == "mem" else str(amount) for name, amount in row["grptres"].items()}
        maxjobs, qos = str(row["maxjobs"] or ""), ",".join(sorted(row["qos"]))
        limits = [clock(row["maxwall"]), maxjobs, qos, row["defaultqos"] or "", maxtres, grptres]
        assert stored[key] == [row["parent"], str(row["share"]), *limits], key
        copy = enforced[key]
        held = [copy["MaxWallPJ"], copy["MaxJobs"].partition("(")[0], entries(copy["MaxTRESPJ"])]
        assert held == [str(row["maxwall"]), maxjobs, maxtres], key
    assert_everyone_has_a_default(lab)


def assert_everyone_has_a_default(lab):
    defaults = set(lab.show("assoc onlydefaults format=cluster,user,account"))
    users = {row for row in lab.show("assoc format=cluster,user") if not row.endswith("|")}
    assert sorted(row.rpartition("|")[0] for row in defaults) == sorted(users)
