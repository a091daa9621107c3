import json
import resource
from pathlib import Path

import pytest

BAD_ACCOUNTS = {
    "a: {members.maxjobs: 2}": "1: unknown key 'members.maxjobs'; write it as members: {maxjobs: ...}",
    "a: {parent: b}\nb: {parent: a}": "1: a cycle of parents: a -> b -> a",
    "a: {parent: a}": "1: a cycle of parents: a -> a",
    "free: {parent: a}\na:": "2: a cycle of parents: a -> free -> a (a: share is 1, so under free)",
    "a: {share: 2}\nb:\n  parent: a\n  beta: {parent: b}": "4: a cycle of parents: b -> b",
    "physics:\na:\n  parent: phisics": "3: a: its parent 'phisics' is not declared; did you mean 'physics'?",
    "a: {clusters: [beta]}\nb: {parent: a}": "2: b: its parent 'a' exists only on beta",
    "a:\n  maxwal: 5": "2: unknown key 'maxwal'; did you mean 'maxwall'?",
    "a:\n  grptress: {cpu: 5}": "2: unknown key 'grptress'; did you mean 'grptres'?",
    "a:\n  beta:\n    sahre: 5": "3: unknown key 'sahre'; did you mean 'share'?",
    "a:\n  beta:\n    description: x": "3: 'description' is the same on every cluster",
    "a:\n  users:\n  alice:": "3: unknown key 'alice'",
    "a:\n  users:\n    bob: {maxjbos: 1}": "3: unknown key 'maxjbos'; did you mean 'maxjobs'?",
    "a:\nb:\na:": "3: 'a' is a duplicate of 'a' at line 1",
    "lab:\nLAB:": "2: 'LAB' is a duplicate of 'lab' at line 1 (letter case does not count)",
    "a:\n  share: 1\n  Share: 2": "3: 'Share' is a duplicate of 'share' at line 2",
    "a:\n  share: 1\n  fairshare: 2": "3: 'fairshare' is another name for 'share'",
    'a:\n  users:\n  - u1\n  - "U1 "': "4: 'U1' is a duplicate of 'u1' at line 3",
    "a:\n  share: 1.5": "2: share: '1.5' is not a whole number",
    "a:\n  fairshare: -1": "2: share: '-1' is not a whole number",
    "a:\n  share: [1]": "2: share: expected one value",
    "a:\n  maxnodes: 4x": "2: maxnodes: '4x' is not a whole number",
    "a:\n  maxjobs: 10k": "2: maxjobs: '10k' is not a whole number",
    "a:\n  maxjobs: 1,000": "2: maxjobs: '1,000' is not a whole number",
    "a:\n  maxjobs: true": "2: maxjobs: 'true' is not a whole number",
    "a:\n  maxjobs: 4294967296": "2: maxjobs: 4294967296 is more than Slurm can store",
    "a:\n  maxwall: 3d": "2: maxwall: '3d' is not a time",
    "a:\n  maxwall: 2026-13-01": "2: maxwall: '2026-13-01' is not a time",
    "a:\n  grptres: {cpus: 1}": "2: grptres: 'cpus' is not a TRES; did you mean 'cpu'?",
    "a:\n  grptres: {gpu: 4}": "2: grptres: 'gpu' is not a TRES; did you mean 'gres/gpu'?",
    "a:\n  grptres: gpu:a100=4": "2: grptres: 'gpu:a100' is not a TRES; did you mean 'gres/gpu:a100'?",
    "a:\n  grptres: {memory: 4G}": "2: grptres: 'memory' is not a TRES; did you mean 'mem'?",
    "a:\n  grptres: {cpu: 8, gres/gpu:4}": "2: grptres: 'gres/gpu:4' has no amount; put a space after the colon",
    "a:\n  maxtres: {gres/gpu:a100:2}": "2: maxtres: 'gres/gpu:a100:2' has no amount; put a space",
    "a:\n  grptres: {bb/lua:2G}": "2: grptres: 'bb/lua:2g' has no amount; put a space",
    "a:\n  grptres: {gres/gpu:unlimited}": "2: grptres: 'gres/gpu:unlimited' has no amount; put a space",
    "a:\n  grptresmins: {gres/gpu:400h}": "2: grptresmins: 'gres/gpu:400h' has no amount; put a space",
    "a:\n  grptresmins: {gres/gpu:2k hours}": "2: grptresmins: 'gres/gpu:2k hours' has no amount; put a space",
    "a:\n  grptresmins: {gres/gpu:1_000}": "2: grptresmins: 'gres/gpu:1_000' has no amount; put a space",
    "a:\n  grptres: {gres/gpu:null}": "2: grptres: 'gres/gpu:null' has no amount; put a space",
    "a:\n  grptres: {cpu:8}": "2: grptres: 'cpu:8' has no amount; put a space",
    "a:\n  tresdecayhalflife: {gres/gpu:7-00:00}": "2: tresdecayhalflife: 'gres/gpu:7-00:00' has no amount",
    "a:\n  member: {maxjobs: 2}": "2: unknown key 'member'; did you mean 'members'?",
    "a:\n  memebrs: {}": "2: unknown key 'memebrs'; did you mean 'members'?",
    "a:\n  user: {priority: }": "2: unknown key 'user'; did you mean 'users'?",
    "a:\n  price: {billing: 1}": "2: unknown key 'price'; did you mean 'prices'?",
    "a:\n  fairshar: 2": "2: unknown key 'fairshar'; did you mean",
    "a:\n  users: [alice, null]": "2: users: a list cannot hold null",
    "a:\n  groups:\n  - hpc\n  - ~": "4: groups: a list cannot hold null",
    "a:\n  beta: {qos: [NULL]}": "2: qos: a list cannot hold null",
    "a:\n  grptres: {cpu: 6,000}": "2: grptres: '000' is not a TRES",
    "a:\n  grptres: cpu=1,cpu=2": "2: grptres: cpu is given twice",
    "a:\n  grptres: mem=1K": "2: grptres: '1K' is not a whole number of MiB",
    "a:\n  maxnodes: 1\n  maxtres: node=2": "3: maxtres has node, which maxnodes sets to another value",
    "a:\n  qos: [normal, +hi]": "2: qos: write every QOS with + or -, or none",
    "a:\n  description: a\\b": "2: description: sacctmgr cannot carry a backslash",
    "a:\n  description: a\u200db": "2: description: sacctmgr cannot carry the invisible character U+200D",
    "a,b:": "1: 'a,b' is not a name that sacctmgr can carry",
    "my lab:": "1: 'my lab' is not a name",
    "'':": "1: '' is not a name",
    "a:\n  users: [alice bob]": "2: users.alice bob: 'alice bob' is not a name",
    "a:\n  users:\n  - ok\n  - x=1": "4: users.x=1: 'x=1' is not a name",
    "a:\n  users: {bob: 5}": "2: users.bob: expected a mapping",
    'a:\n  users: {bob: {partitions: ["a\'b"]}}': "2: users.bob.partitions.a'b: \"a'b\" is not a name",
    "a: 5": "1: expected a mapping of keys under this name",
    "root: {parent: a}\na:": "1: root has no parent",
    "- a\n- b": "1: expected a mapping of names",
    "": "1: it declares no account",
    "# nothing\n---\n": "1: it declares no account",
    "a:\n\tshare: 1": "2: this line is indented with a tab",
    "a:\n  share:\xa01\nb:": "2: this line has a no-break space",
    "a:\n\xa0\xa0beta: {share: 1}": "2: this line has a no-break space",
    "a:\n  share: 1\n maxwall: 2": "3: not valid YAML",
    "a:\n<<<<<<< HEAD\nb:\n=======\n": "3: not valid YAML",
    "```yaml\na:\n```": "1: this line is a Markdown code fence",
    "a:\n---\nb:": "3: a second YAML document starts here",
    "a: !include other.yaml": "1: the tag !include means nothing here",
    "a: &a {beta: *a}": "1: *a needs an anchor",
}
BAD_SETTINGS = {
    "prun: [users]": "unknown key 'prun'; did you mean 'prune'?",
    "prune: [user]": "did you mean 'users'?",
    "prune: true": "prune: 'true' is not one of accounts, admins, licenses, qos, users, values, wckeys",
    "prune: [qos]": "no 'qos' file is set",
    "history: {keep: 90}": "history.keep: '90' has no unit: write 90d for days, or 90s for seconds",
    "guards: {grace: 3}": "guards.grace: '3' has no unit",
    "guards: {grace: 3 days}": "guards.grace: '3 days' is not a length of time",
    "guards: {grace: 99999999w}": "guards.grace: '99999999w' is longer than",
    "guards: {max_removal_percent: 130}": "is not a percentage",
    "guards.grace: 3d": "unknown key 'guards.grace'; write it as guards: {grace: ...}",
    "guards: 5": "guards: expected a mapping",
    "slurm: {timeout: 0}": "slurm.timeout: expected a time from 1s to 1d",
    "groups: {source: nis}": "'nss', 'file', 'ldap'",
    "groups: [{source: nss}]": "groups: expected one source as a mapping, such as {source: nss}",
    "groups: nss": "groups: expected one source as a mapping",
    "exclude_users: [null]": "exclude_users: a list cannot hold null",
    "shared_records: [false]": "expected true or false",
    "groups: {path: group}": "groups: source must be one of",
    "groups: {source: FILE}": "groups.path: this key is required",
    "groups: {source: file}": "groups.path: this key is required",
    "shared_records: maybe": "expected true or false",
    "rules: {url:https://user:token@example.org}": "unknown key 'url:...'; put a space after the colon",
    "webhook: {url_file: 'https://example.org/token'}": "webhook.url_file: expected a path, not a URL",
    "clusters: [a b]": "is not a name",
}


@pytest.mark.parametrize(("text", "message"), BAD_ACCOUNTS.items())
def test_a_mistake_is_named_with_its_line(files, offline, text, message):
    files.accounts(text)
    done = offline("validate", code=1)
    [error] = done.stderr.splitlines()
    assert error.startswith(f"accounts.yaml:{message}")
    assert done.stdout == ""


@pytest.mark.parametrize(("text", "message"), BAD_SETTINGS.items())
def test_a_mistake_in_the_settings_is_named_with_its_line(files, offline, text, message):
    files.accounts("lab:")
    files.write("sacctsync.yaml", f"# settings\n{text}")
    [error] = offline("validate", code=1).stderr.splitlines()
    assert error.startswith("sacctsync.yaml:2: ")
    assert message in error
    assert "token" not in error


@pytest.mark.parametrize("key", ["expires", "owner", "phone", "pi"])
def test_a_key_that_is_like_none_of_ours_gets_no_suggestion(files, offline, key):
    files.accounts(f"a: {{{key}: x}}")
    assert offline("validate", code=1).stderr == f"accounts.yaml:1: unknown key {key!r}\n"


@pytest.mark.parametrize(
    "text",
    [
        "a: {users: [alice, 'null'], x-notes: [null]}",
        "a: {grptres: {gres/gpu:3090: 2, gres/gpu:a100: , gres/gpu:1g.5gb: null}}",
        "a: {clusters: [member], member: {maxjobs: 2}}",
        "a: {eos: {maxjobs: 2}}",
    ],
)
def test_what_only_looks_like_a_mistake_is_valid(files, offline, text):
    files.accounts(text)
    assert "valid" in offline("validate").stdout


def test_a_cluster_of_the_settings_may_be_named_like_a_key(files, offline):
    files.settings(clusters=["member"])
    files.accounts("a: {member: {share: 7}}")
    assert json.loads(offline("show", "--format", "json").stdout)["member"]["a"]["share"] == 7


def test_slurm_decides_whether_a_key_is_a_cluster_or_a_slip(site, lab):
    site.accounts("a:\n  eos: {share: 2}")
    assert site.run("apply", "--yes", code=1).stderr == "accounts.yaml:2: unknown key 'eos'; did you mean 'qos'?\n"
    assert lab.accounts() == {}
    site.write("before.json", site.bare("snapshot", "-c", site.write("elsewhere/sacctsync.yaml", "{}")).stdout)
    assert "unknown key 'eos'" in site.run("plan", "--state", "before.json", code=1).stderr
    lab.spoiled = True
    lab.sacctmgr("add cluster eos")
    assert site.plan()["warnings"] == []


def test_every_error_of_every_file_comes_in_one_pass(files, offline):
    files.write("sacctsync.yaml", "qos: qos.yaml\nusers: users.yaml\nguard: 1\nignore: {accounts: [ext-*]}")
    files.accounts("a:\n  share: 1.5\n  parent: b\nb:\n  parent: a\n  maxnodes: 4x\nc:\n  parent: d\next-1:")
    files.write("qos.yaml", "hi:\n  flags: [DenyOnLimt]")
    files.write("users.yaml", "alice:\n  adminlevel: boss\n  defaultaccount: z")
    places = [line.partition(": ")[0] for line in offline("plan", code=1).stderr.splitlines()]
    assert places == [
        *(f"accounts.yaml:{line}" for line in (2, 3, 6, 8, 9)),
        *("qos.yaml:2", "sacctsync.yaml:3", "users.yaml:2", "users.yaml:3"),
    ]


def test_a_folder_of_files_is_one_site_and_a_duplicate_names_both(files, offline):
    files.write("accounts/a.yaml", "x-notes: 1\ntop: {share: 2}")
    files.write("accounts/more/b.YML", "x-notes: 2\nlab: {parent: top}")
    files.write("accounts/README.md", "not: [yaml")
    assert "2 accounts" in offline("validate", "-f", "accounts").stdout
    files.write("accounts/z.yaml", "\n# again\nLab:")
    assert offline("validate", "-c", "sacctsync.yaml", "-f", "accounts", code=1).stderr.startswith(
        "accounts/z.yaml:2: 'Lab' is a duplicate of 'lab' at accounts/more/b.YML:2"
    )


def test_a_link_back_into_the_folder_is_refused(files, offline):
    files.write("accounts/a.yaml", "lab:")
    for name, target in {"one": ".", "two": "../accounts", "up": ".."}.items():
        (files.folder / "accounts" / name).symlink_to(target)
    assert offline("validate", "-c", "sacctsync.yaml", "-f", "accounts", code=1).stderr.splitlines() == [
        f"accounts/{name}: this link leads back to a folder that holds it" for name in ("one", "two", "up")
    ]


def test_a_folder_is_read_once_however_many_links_lead_to_it(files, offline):
    files.write("30/a.yaml", "lab:")
    for level in range(30):
        (files.folder / str(level)).mkdir()
        for name in "ab":
            (files.folder / str(level) / name).symlink_to(f"../{level + 1}")
    assert "1 account." in offline("validate", "-f", "0").stdout


def test_folders_nested_too_deep_are_refused(files, offline):
    files.write("d/" * 40 + "a.yaml", "lab:")
    assert "folders are nested more than 32 levels deep" in offline("validate", "-f", "d", code=1).stderr


def test_what_went_missing_from_a_folder_is_not_taken_as_removed(files, offline):
    files.write("accounts/a.yaml", "lab:")
    files.write("accounts/emptied.yaml", "")
    (files.folder / "accounts/share").symlink_to("unmounted")
    files.qos("")
    files.settings(accounts="accounts", prune=["qos"])
    assert offline("validate", code=1).stderr.splitlines() == [
        "accounts/emptied.yaml:1: it declares no account",
        "accounts/share: cannot read it: No such file or directory",
        "qos.yaml:1: it declares no QOS",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: {preempt: b}\nb: {preempt: c}\nc: {preempt: a}", "preempt: a loop of preemption: a -> b -> c -> a"),
        ("a: {preempt: a}", "preempt: a loop of preemption: a -> a"),
        ("a: {preemptmode: [cancel, requeue]}", "preemptmode: write cluster alone"),
        ("a: {limitfactor: 0}", "limitfactor: Slurm does not store 0"),
    ],
)
def test_a_qos_that_slurm_would_refuse_is_named(files, offline, text, message):
    files.accounts("lab:")
    files.qos(text)
    assert offline("validate", code=1).stderr.startswith(f"qos.yaml:1: {message}")


def test_a_snapshot_with_a_value_of_the_wrong_kind_is_damaged(files, offline):
    files.accounts("lab:")
    whole = (Path(__file__).parents[1] / "data/snapshot-format-1.json").read_text()
    files.write("state.json", whole.replace('"usagefactor":2.0', '"usagefactor":"n/a"'))
    assert "damaged snapshot" in offline("plan", "--state", "state.json", code=1).stderr


def doubling(line):
    return "x-0: &n0 {a: 1, b: 2}\n" + "".join(line.format(n=n + 1, m=n) + "\n" for n in range(60)) + "lab:"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: doubling("x-{n}: &n{n} [*n{m}, *n{m}]"), "aliases expand to more than 1,000,000 values"),
        (lambda: doubling("x-{n}: &n{n} {{<<: [*n{m}, *n{m}]}}"), "aliases expand to more than 1,000,000 values"),
        (lambda: "a: " + "[" * 40 + "]" * 40, "nested more than 32 levels deep"),
        (lambda: "a: " + "[" * 200_000, "nest"),  # a recent libyaml refuses first, in its own words
        (lambda: "# padding\n" * 2_000_000, "larger than 16 MiB"),
        (lambda: "a0:\n" + "".join(f"a{n + 1}: {{parent: a{n}}}\n" for n in range(3000)), "more than 100 levels deep"),
        (lambda: "".join(f"a{n}: {{c{n}: {{share: 2}}}}\n" for n in range(1000)), ":101: 'c100' is read as a cluster"),
        (lambda: "".join(f"a{n}: {{clusters: c{n}}}\n" for n in range(1000)), "name more than 100 of them"),
        (lambda: "a:\n  description: a" + " " * 1_000_000 + "b", "longer than 1000 bytes"),
    ],
)
def test_past_a_limit_comes_a_refusal_within_little_memory_and_time(files, make, message):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (600 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    (files.folder / "accounts.yaml").write_text(make())
    assert message in files.run("validate", code=1, preexec_fn=cap).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is not whole JSON"),
        ("[" * 100_000, "it is not whole JSON"),
        ('{"format": 1, "kind": "plan"}', "is not a snapshot that sacctsync wrote"),
        ('{"format": 9, "kind": "snapshot"}', "from a newer sacctsync"),
        ('{"format": 1, "kind": "snapshot"}', "damaged snapshot"),
    ],
    ids=range(5),
)
def test_a_bad_snapshot_is_named(files, offline, text, message):
    files.accounts("lab:")
    files.write("state.json", text)
    assert message in offline("plan", "--state", "state.json", code=1).stderr
