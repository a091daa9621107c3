from sacctsync.model.hostlist import hosts_in


def test_ranges_keep_their_zeros_and_multiply():
    assert hosts_in("r[1-2]n[09-10,7],login") == {"login", *(f"r{r}n{n}" for r in "12" for n in ("09", "10", "7"))}
    assert hosts_in("") == set()
