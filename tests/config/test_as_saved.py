"""Files as people save and type them give the clean file's result, or a message that names the cause."""

import json

import pytest

CLEAN = """\
physics:
  description: Zürich
  share: 120
  maxwall: 720
  grptres: {cpu: 8, mem: 2048}
  groups: [hpc-physics]
  beta:
    share: 10
quantum:
  parent: physics
  users: [alice]
"""
SETTINGS = "clusters: [alpha, beta]\nrules:\n  maxwall: 60\n"
SAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "capitals": lambda text: text.upper().replace("Ü", "ü").encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "document marks": lambda text: f"---\n{text}...\n".encode(),
    "closing dashes": lambda text: f"---\n{text}---\n".encode(),
    "indented": lambda text: "".join(f"  {line}\n" for line in text.splitlines()).encode(),
}
TYPED = [
    ("share: 120", 'share: " 120"'),
    ("share: 120", "FairShare: 0120"),
    ("share: 120", "<<: [&big {share: 120, maxwall: 1}, *big]"),
    ("share: 120", "share: 120\n  maxnodes: ''\n  maxjobs: null\n  x-owner: {name: me}"),
    *(("720", time) for time in ("12:00:00", "0-12", "0-12:00", "0-12:00:00", "720:00", "11:59:01", "'720'")),
    *(("2048", size) for size in ("2G", "2048M", "2g", "2GB", "2 GiB", "2097152K")),
    ("{cpu: 8, mem: 2048}", "mem=2G, CPU=8"),
    ("{cpu: 8, mem: 2048}", "[cpu=8, mem=2G]"),
    ("[hpc-physics]", "hpc-physics"),
    ("[hpc-physics]", "\n  - hpc-physics\n  -"),
    ("[alice]", "alice"),
    ("[alice]", "{Alice: }"),
    ("[alice]", "\n    - alice:"),
    ("Zürich", ">\n    Zürich"),
    ("parent: physics", "parent: Physics\n  beta:"),
]


@pytest.fixture
def result(files, offline):
    def shown(accounts, settings=None):
        (files.folder / "accounts.yaml").write_bytes(accounts)
        (files.folder / "sacctsync.yaml").write_bytes(settings or SETTINGS.encode())
        return json.loads(offline("show", "--format", "json").stdout)

    return shown


def test_the_clean_file(result):
    assert result(CLEAN.encode())["beta"]["physics"] == {
        "parent": "root",
        "share": 10,
        "maxwall": 720,
        "maxnodes": None,
        "groups": ["hpc-physics"],
        "grptres": {"cpu": 8, "mem": 2048},
        "description": "zürich",
    }


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_as_saved(result, save):
    assert result(save(CLEAN), save(SETTINGS)) == result(CLEAN.encode())


@pytest.mark.parametrize(("old", "new"), TYPED)
def test_as_typed(result, old, new):
    assert result(CLEAN.replace(old, new).encode()) == result(CLEAN.encode())


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le"])
def test_an_encoding_that_cannot_be_told_is_named(files, offline, encoding):
    (files.folder / "accounts.yaml").write_bytes(CLEAN.encode(encoding))
    assert "save the file as UTF-8" in offline("validate", code=1).stderr


def test_keys_of_another_tool_can_be_skipped(result):
    settings = SETTINGS + "ignore_keys: [Contact]\n"
    assert result(CLEAN.replace("share: 120", "share: 120\n  contact: me").encode(), settings.encode()) == result(
        CLEAN.encode()
    )


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "tr_TR.ISO-8859-9"])
def test_any_locale(files, locale):
    files.accounts(CLEAN)
    env = {**files.env, "LC_ALL": locale, "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert json.loads(files.run("show", "--format", "json", env=env).stdout)["*"]["physics"]["description"] == "zürich"
    assert "rich" in files.run("show", "physics", env=env).stdout
