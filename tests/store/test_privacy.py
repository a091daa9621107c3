"""What the state folder holds is for its owner, and for a group that may write to it."""

import stat


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def test_the_state_is_private_also_where_an_earlier_release_left_it_open(site):
    state = site.folder / "state"
    site.accounts("physics: {users: [alice]}\n")
    site.run("apply", "--yes", umask=0)
    assert set(modes(state).values()) == {0o600}

    site.write("state/mail.json", "{}").chmod(0o644)
    site.write("state/git/files/accounts.yaml", "")
    (state / "history.db").chmod(0o664)
    (state / "mail.lock").symlink_to(outside := site.write("outside", ""))
    outside.chmod(0o644)
    assert "No changes" in site.apply().stdout
    expected = {"history.db": 0o600, "mail.json": 0o600, "git": 0o700, "mail.lock": 0o644}
    assert expected.items() <= modes(state).items()

    state.chmod(0o2770)
    site.apply()
    assert modes(state)["history.db"] == 0o660
