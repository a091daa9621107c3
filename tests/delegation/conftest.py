import pytest

LAB = """
    lab:
      share: 10
      delegated: true
      coordinators: [alice]
      groups: [lab]
"""


@pytest.fixture
def delegated(site):
    """Writes the account `lab`, with more keys, on a site that prunes everything."""
    site.settings(clusters=["alpha"], prune=["users", "accounts", "values"])
    site.groups(lab="alice,bob")
    return lambda keys="", others="": site.accounts(f"{LAB}      {keys}\n    {others}\n")


@pytest.fixture
def coordinator(lab):
    """Runs sacctmgr as alice, on alpha."""

    def run(*commands):
        for command in commands:
            lab.run("su", "alice", "-c", f"sacctmgr -i {command.replace('@', 'cluster=alpha')}")

    return run


@pytest.fixture
def rows(lab):
    """Every association below root, as account/user/partition, with one field."""

    def rows(field="maxjobs"):
        found = [
            row.split("|") for row in lab.show(f"assoc woplimits cluster=alpha format=account,user,partition,{field}")
        ]
        return {"/".join(filter(None, row[:3])): row[3] for row in found if row[0] != "root"}

    return rows
