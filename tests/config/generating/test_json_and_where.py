"""for_each over the objects of a JSON file, and `where`."""

import json
import os

import pytest

from sacctsync.config.generating import export

GRANTS = """
    "{id}":
      for_each: {row: grants.json, where: {Grant Status: [Active, Renewed]}}
      share: "{share}"
      users: "{members}"
      until: "{end}"
"""
ROWS = [
    {"id": "g1", "grant_status": "active", "share": 10.0, "members": ["alice", "bob"], "end": None, "pi": {"a": 1}},
    {"ID": "g2", "Grant Status": "Renewed", "share": 20, "members": "carol", "end": "2999-01-15"},
    {"id": "g2", "grant_status": "Expired", "share": "not a number", "members": ["dave"]},
    {"id": "g3", "share": 5},
]
CLEAN = {"g1": (10, ["alice", "bob"], None), "g2": (20, ["carol"], "2999-01-15")}
GOOD = '{"id": "g1", "grant_status": "Active", "share": 1, "members": [], "end": null}'


@pytest.fixture
def save(files):
    return lambda text: (files.folder / "grants.json").write_bytes(text.encode())


def summary(accounts):
    return {
        name: (account["share"], list(account["users"]), account.get("until")) for name, account in accounts.items()
    }


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        "\ufeff" + json.dumps(ROWS, indent="\t").replace("\n", "\r\n"),
        json.dumps(dict(enumerate(ROWS)), separators=(",", ":")),
    ],
    ids=["one line", "Windows", "an object"],
)
def test_objects_are_rows(save, shown, text):
    save(text)
    assert summary(shown(GRANTS)) == CLEAN


def test_where_chooses_among_the_rows_of_a_csv_file(files, shown):
    files.write("g.csv", "id,status,ended\na,ACTIVE,\nb,Active,2020\nc,Denied,\nd,,\n")
    assert list(shown('"{id}": {for_each: {row: g.csv, where: {status: Active, ended: ""}}, share: 2}')) == ["a"]


def test_where_does_not_pass_over_a_row_whose_cells_are_shifted(files, refused):
    files.write("g.csv", "id,title,status\na,x,Active\nb,dark, cold,Active\n")
    assert "g.csv:3:4: this row has more cells" in refused('"{id}": {for_each: {row: g.csv, where: {status: Active}}}')


def test_the_names_of_objects_fill_key_and_a_number_has_no_thousands(save, shown):
    save('{"a": {"hours": 1.125}, "b": {"hours": 144.000}}')
    found = shown('"{key}": {for_each: {row: grants.json}, grptresmins: {cpu: "{hours}h"}}')
    assert found["a"]["grptresmins"]["cpu"] in {67, 68}
    assert found["b"]["grptresmins"] == {"cpu": 144 * 60}


WRONG = {
    f'[{GOOD},\n {{"id": "g2", "grant_status": "Active",\n  "share": "x"}}]': "grants.json:3:12: share:",
    f'[{GOOD},\n {{"id": "g2", "members": [{{"name": "bob"}}]}}]': "grants.json:2:26: members: expected text",
    f'[{GOOD},\n {{"id": "g2", "ID": "g3"}}]': "grants.json:2:21: id: the object has this key twice",
    f'[{GOOD},\n {{"id": "g\\ud800"}}]': "grants.json:2:9: id: it has an escape that stands for no character",
    f"[{GOOD},\n 7]": "grants.json:2:2: expected an object",
    f"[{GOOD},\n": "grants.json:2:1: it is cut short",
    f'{{"count": 1, "results": [{GOOD}]}}': "expected a list of objects, or an object of objects",
    f"[{GOOD.replace('grant_status', 'state')}]": "has the key 'grant_status'",
    f"[{GOOD.replace('[]', '[' * 40 + ']' * 40)}]": "nested more than 32 levels deep",
    "[" * 200_000: "nested more than 32 levels deep",
    f"[{GOOD},{GOOD},{GOOD}]": "more than 2 rows",
}


@pytest.mark.parametrize("text", WRONG, ids=WRONG.values())
def test_what_is_wrong_is_told_with_its_place(save, refused, monkeypatch, text):
    monkeypatch.setattr(export, "MAX_ROWS", 2)
    save(text)
    assert WRONG[text] in refused(GRANTS)


@pytest.mark.parametrize(
    ("for_each", "words"),
    [
        ("{group: 'g{id}', where: {id: a}}", "so it needs row"),
        ("{row: grants.json, where: {status: []}}", "expected a value, or a list of values"),
        ("{row: grants.json, where: Active}", "expected a mapping"),
    ],
)
def test_a_wrong_where_is_refused(refused, for_each, words):
    assert words in refused(f'"{{id}}": {{for_each: {for_each}}}')


def test_a_wrong_object_holds_its_account_and_a_snapshot_stands_in_for_the_file(site, lab):
    site.accounts(GRANTS)
    path = site.write("grants.json", json.dumps([*ROWS, {"id": "g4", "members": {"name": "bob"}}]))
    os.utime(path, (1e9, 1e9))
    site.apply(code=3)
    assert (set(lab.accounts()), lab.members("g2")) == ({"g1", "g2"}, ["carol"])
    site.write("snapshot.json", site.run("snapshot").stdout)
    column = path.read_text().index('{"name"') + 1
    path.unlink()
    assert f"grants.json:1:{column}: members: expected text" in site.in_process(
        "plan", "--state", "snapshot.json", code=3
    )
