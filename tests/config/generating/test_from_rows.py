"""for_each over the rows of a CSV file."""

from datetime import UTC, datetime

import pytest

from sacctsync.config.generating import expansion, export
from sacctsync.run.inputs import Inputs

GRANTS = """
    "{grant_id}":
      for_each: {row: grants.csv}
      share: "{share}"
      description: "{title}"
      users: "{members}"
      until: "{end}"
"""
HEADER = "grant_id,title,share,members,end\n"
ROWS = 'g1,"Dark, cold",10,"alice,bob",2027-06-30\ng2,Protéines,20,carol,2028-01-15\n'
CLEAN = {"g1": ("dark, cold", 10, ["alice", "bob"], "2027-06-30"), "g2": ("protéines", 20, ["carol"], "2028-01-15")}

AS_SAVED = {
    "clean": HEADER + ROWS,
    "Windows": "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
    "no last line break": HEADER + ROWS.rstrip(),
    "semicolons": "sep=;\nGrant ID;TITLE;Share;Members;End\ng1;Dark, cold;10;alice, bob;30.06.2027\n"
    "g2;Protéines;20;carol;15.01.2028\n",
    "tabs": "grant_id\ttitle\tshare\tmembers\tend\ng1\tDark, cold\t10\talice;bob\t30 Jun 2027\n"
    "g2\tProtéines\t20\tcarol\t1/15/2028\n",
    "a title and blank rows": "Grants, as of today\n\n,,,,\n" + HEADER + "\n" + ROWS + ",,,,\n\n",
    "a row of sums": HEADER + ROWS + "Total,,30,,\n",
    "two exports joined": HEADER + ROWS + HEADER + ROWS,
    "other columns, and spaces": 'pi, end, members, share, title, grant_id,\nx, 2027-06-30, "alice\nbob", 10, '
    '"Dark, cold", G1 ,\ny, 2028-01-15, carol, 20, Protéines, g2\n',
    "a row for each member": HEADER + ROWS.replace('"alice,bob"', "alice") + 'g1,"Dark, cold",10,bob,2027-06-30\n',
}


@pytest.fixture
def save(files):
    return lambda text: (files.folder / "grants.csv").write_bytes(text.encode() if isinstance(text, str) else text)


@pytest.mark.parametrize("form", AS_SAVED)
def test_an_export_is_read_as_it_is_saved(save, shown, form):
    save(AS_SAVED[form])
    found = shown(GRANTS)
    assert {name: (a["description"], a["share"], list(a["users"]), a["until"]) for name, a in found.items()} == CLEAN


def test_an_empty_cell_leaves_its_key_to_the_template(save, shown, templates):
    templates("t: {share: 7, grptres: {cpu: 1}}")
    save("id,share,cpus,gpus,boost,end\na,,,,,\nb,3,,2,50,2999-01-01\n")
    found = shown("""
        "{id}":
          for_each: {row: grants.csv}
          template: t
          share: "{share}"
          grptres: {cpu: "{cpus}", gres/gpu: "{gpus}"}
          temporary: [{until: "{end}", grpjobs: "{boost}"}]
    """)
    assert [(own["share"], own["grptres"], own.get("grpjobs")) for own in found.values()] == [
        (7, {"cpu": 1}, None),
        (3, {"gres/gpu": 2}, 50),
    ]


def test_a_cell_is_only_ever_a_value(save, shown):
    save('id,title,note\na,"{note}",x\nb,"x, share: 99, users: [eve]",x\nc,=1+1,x\nd,null,x\n')
    found = shown('"{id}": {for_each: {row: grants.csv}, share: 2, description: "{title}", comment: "{note}"}')
    assert [own["description"] for own in found.values()] == ["{note}", "x, share: 99, users: [eve]", "=1+1", "null"]
    assert all(own["share"] == 2 and "users" not in own for own in found.values())


def test_cells_fill_an_allocation_and_its_contacts(files, save):
    save("id,hours,gpu,start,pi\na,1000,0,2027-02-01,pi@example.org; pa@example.org\nb,-1,-1,,\n")
    files.accounts("""
        "{id}":
          for_each: {row: grants.csv}
          allocation: {cpu: "{hours}h", gres/gpu: "{gpu}h", from: "{start}"}
          contact: "{pi}"
        a: {generated: true, allocation: {extra: [{date: 2027-03-01, cpu: 5h}]}}
    """)
    tree = Inputs(config=files.folder / "sacctsync.yaml").site().tree("alpha")
    [hours] = tree["a"].allocation.grants
    assert (hours.amounts, str(hours.dates.first)) == ({"cpu": 60_000, "gres/gpu": 0}, "2027-02-01")
    assert hours.granted("cpu", hours.dates.period(datetime(2027, 4, 1, tzinfo=UTC))) == 60_300
    assert tree["a"].contact == ("pi@example.org", "pa@example.org")
    assert (tree["b"].allocation, tree["b"].contact) == (None, ())


BAD_EXPORTS = {
    HEADER + "g1,t,ten,a,\n": "grants.csv:2:3: share: 'ten' is not a whole number",
    HEADER + 'g0,"two\nlines",1,a,\ng1,t,1,a b,\n': "grants.csv:4:4: users.a b: 'a b' is not a name",
    HEADER + "g1,t,1,a,06/07/2027\n": "grants.csv:2:5: until: '06/07/2027' can mean 2027-06-07 or 2027-07-06",
    HEADER + "g1,t,1,a,2027-02-30\n": "grants.csv:2:5: until: '2027-02-30' is not a day",
    HEADER + ",t,1,a,\n": "grants.csv:2:1: this cell is empty, but the account's name",
    HEADER + "g 1,t,1,a,\n": "grants.csv:2:1: 'g 1' is not a name",
    HEADER + "Root,t,1,a,\n": "grants.csv:2:1: root is never generated",
    HEADER + "g1,t,1,a,\nG1,t,2,b,\n": "grants.csv:3:3: g1 is given twice, and share is '2' in grants.csv:3, "
    "but '1' in grants.csv:2",
    HEADER + "g1,Dark, cold,1,a,2027-06-30\n": "grants.csv:2:6: this row has more cells than the header",
    HEADER + ROWS + "Error 500\n": "grants.csv:4:1: this line is no row of 5 cells",
    HEADER + 'g1,t,1,"alice,b': "grants.csv:2: it is cut short, or a quote",
    HEADER + "g1,t,1": "grants.csv:2: it is cut short: the last row has 3 of 5 cells",
    HEADER.replace("title", "titel") + ROWS: "accounts.yaml:4: unknown placeholder {title}: grants.csv:1 has no such",
    HEADER.replace("\n", ",Share\n") + ROWS: "grants.csv:1:6: there are two columns 'share'",
    (HEADER + ROWS).encode("cp1252"): "grants.csv:3: this is not UTF-8",
    (HEADER + ROWS).encode("utf-16"): "grants.csv:1: this is not UTF-8",
}


@pytest.mark.parametrize("saved", BAD_EXPORTS, ids=BAD_EXPORTS.values())
def test_a_wrong_export_is_told_with_its_line_and_column(save, refused, saved):
    save(saved)
    assert BAD_EXPORTS[saved] in refused(GRANTS)


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ("from: '{a}', until: 2026-01-01", "accounts.yaml:1: until: 2026-01-01 is before from, 2027-01-01"),
        ("temporary: [{from: '{a}', until: '{b}', grpjobs: 1}]", "each item needs an until (for grants.csv:2)"),
        ("parent: 'd{a}'", "grants.csv:2:2: x: its parent 'd2027-01-01' is not declared"),
    ],
)
def test_cells_that_do_not_fit_the_entry(save, refused, keys, error):
    save("id,a,b\nx,2027-01-01,\n")
    assert error in refused(f"'{{id}}': {{for_each: {{row: grants.csv}}, {keys}}}")


def test_a_wrong_column_does_not_flood_the_screen(save, refused):
    save(HEADER + "".join(f"g{n},t,x,a,\n" for n in range(5000)))
    assert 1 < refused(GRANTS).count("is not a whole number") <= 100


@pytest.mark.parametrize(
    ("module", "limit", "error"),
    [
        (export, "MAX_ROWS", "grants.csv:3: the file has more than 1 rows"),
        (export, "MAX_BYTES", "grants.csv: the file is larger than"),
        (expansion, "MAX_ACCOUNTS", "accounts.yaml:1: more than 1 accounts are generated"),
    ],
)
def test_past_a_limit_it_refuses(save, refused, monkeypatch, module, limit, error):
    monkeypatch.setattr(module, limit, 1)
    save(HEADER + ROWS)
    assert error in refused(GRANTS)


def test_an_export_that_is_elsewhere_is_only_a_warning(files, offline):
    files.accounts(GRANTS)
    assert "grants.csv: cannot read it" in offline("validate").stderr
