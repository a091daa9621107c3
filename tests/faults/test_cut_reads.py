"""MariaDB dies while sacctmgr fetches the names for rows that it has. It prints them blank, and exits 0."""

import pytest

from tests.lab.slurm import SCRIPT

LAB = "lab: {share: 2, qos: [normal], defaultqos: normal, grptres: {cpu: 4}, users: [alice]}"

# The lock holds the read at this table, until MariaDB is killed.
CUT = """
sql() { mariadb -N slurm_acct_db -e "$1"; }
until_seen() { until sql "show full processlist" | grep -q "$1"; do sleep 0.05; done; }
sql "lock tables $1 write; select sleep(60)" >/dev/null 2>&1 &
until_seen "User sleep"
{ until_seen "Waiting for table.*$1"; kill -KILL $(cat /lab/mariadbd.pid); } >/dev/null 2>&1 &
exec sacctmgr "${@:2}"
"""


@pytest.mark.parametrize("table", ["qos_table", "tres_table"])
def test_rows_with_blanked_limits_are_an_error_and_no_plan(site, lab, table):
    site.accounts(LAB)
    site.apply()
    site.write("cut", CUT)
    inside = f"{SCRIPT} run {lab.suite} timeout -s KILL 60 bash -s"
    # The other reads end first, or they would be the ones to report the failure.
    site.wrap(
        "sacctmgr",
        f"""
        [[ $* == *withrawqoslevel* ]] && mkdir once 2>/dev/null || exec $REAL "$@"
        sleep 2
        SLURM_LAB_HOME={lab.data.parent} {inside} {table} "$@" <cut | tee printed
        exit $PIPESTATUS
        """,
    )
    lab.spoiled = True
    done = site.run("plan", code=1)
    assert "|alice|" in (site.folder / "printed").read_text(), done.stderr
    assert "Unable to connect to database" in done.stderr
    site.unwrap("sacctmgr")
    lab.start("mariadbd")
    assert site.plan()["changes"] == []
    lab.spoiled = False


def test_an_error_that_comes_with_every_call_fails_no_read_that_has_rows(site):
    site.accounts(LAB)
    site.wrap("sacctmgr", 'echo "sacctmgr: error: Ignoring obsolete FastSchedule=1 option" >&2; exec $REAL "$@"')
    site.apply()
