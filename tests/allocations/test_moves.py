"""An account that comes under an allocation brings its use along."""

import pytest

from sacctsync.model.state import Key


@pytest.mark.parametrize("is_in_slurm", [True, False], ids=["moved", "added again"])
def test_the_plan_says_what_was_left_before_an_account_brought_its_use_along(cluster, is_in_slurm):
    lab = {"lab": {"share": 5, "allocation": {"cpu": "1000h", "every": "quarter"}}}
    cluster.files.accounts(lab | {"team": {"share": 5}} if is_in_slurm else lab)
    cluster.apply()
    cluster.use(1200, account="team")
    cluster.files.accounts(lab | {"team": {"parent": "lab"}})
    [change] = [change for change in cluster.plan().changes if change.subject == Key("alpha", "lab")]
    assert "(before this plan: 1,000 h of cpu)" in change.why
