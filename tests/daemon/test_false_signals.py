"""What must not look like health, or like ill health."""


def test_neither_a_dry_run_nor_a_refused_plan_changes_the_announced_state(site, chat):
    site.settings(webhook={"url": chat.url})
    site.accounts("lab: {share: 2}")
    site.run("plan", "--out", "plan.json")
    site.accounts("lab: {share: 3}")
    site.run("apply", "--yes", "--plan", "plan.json", code=1)
    assert chat.messages == []
    damaged = site.write("state/history.db", "not a database")
    site.run("daemon", "--once", code=1)
    site.run("daemon", "--once", "--dry-run")
    site.run("daemon", "--once", code=1)
    assert len(chat.messages) == 1
    damaged.unlink()
    site.apply()


def test_findings_that_need_the_controller_are_not_zero_while_it_is_down(site):
    site.settings(metrics={"textfile": "out.prom"})
    site.accounts("lab: {share: 2}")
    site.apply()
    assert 'code="node-drained"' in (site.folder / "out.prom").read_text()
    site.wrap("scontrol", "echo unreachable >&2; exit 1")
    site.run("daemon", "--once")
    written = (site.folder / "out.prom").read_text()
    assert 'code="controller-down",severity="error"} 1' in written
    assert 'code="node-drained"' not in written


def test_status_needs_the_accounts_file_exactly_when_one_is_named(site):
    assert "accounts.yaml: cannot read it" in site.bare("status", code=1).stderr
    site.write("sacctsync.yaml", "clusters: [alpha]")
    assert "Cluster alpha" in site.run("status").stdout
