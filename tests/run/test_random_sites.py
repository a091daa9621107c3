import os
import random

import pytest

from tests.lab.random_sites import NO_GUARDS, QOS, assert_slurm_matches, association_ids, random_site

SEEDS = range(int(os.environ.get("SACCTSYNC_SEEDS", "2")))


@pytest.mark.all_versions
@pytest.mark.parametrize("seed", SEEDS)
def test_any_site_becomes_any_other_in_one_apply(site, lab, seed):
    source = random.Random(f"{lab.version} {seed}")
    site.settings(prune=["users", "accounts", "values"], guards=NO_GUARDS)
    site.qos(QOS)
    for _ in range(4):
        before, accounts = association_ids(lab), random_site(source)
        site.accounts(accounts)
        site.apply()
        assert_slurm_matches(lab, accounts)
        after = association_ids(lab)
        assert {key: after[key] for key in before.keys() & after.keys()}.items() <= before.items()
