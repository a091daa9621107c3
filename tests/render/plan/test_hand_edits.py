from sacctsync.model.causes import stated
from sacctsync.model.change import Change, HandEdit
from sacctsync.model.state import Key
from sacctsync.render.plan.entries import entries


def repair(user, who, minute):
    edits = (HandEdit(who, f"2026-01-05T09:{minute:02}:00+00:00", "set", ("maxjobs",)),) if who else ()
    return Change("modify", Key("alpha", "lab", user), {"maxjobs": (9, 2)}, stated("accounts.yaml:3"), edits)


def test_a_folded_entry_says_whose_edit_belongs_to_which_member():
    [entry] = entries([repair("u1", "bob", 1), repair("u2", "bob", 7), repair("u3", "eve\n", 3), repair("u4", "", 0)])
    assert entry.undoes == (
        "maxjobs set by bob, last at 2026-01-05 09:07:00 UTC, for u1, u2",
        r"maxjobs set by eve\n at 2026-01-05 09:03:00 UTC, for u3",
    )


def test_many_authors_are_counted_unless_all_is_asked_for():
    repairs = [repair(f"u{n}", f"admin{n}", n) for n in range(9)]
    assert entries(repairs)[0].undoes[4:] == ("5 more hand edits",)
    assert len(entries(repairs, unfolded=True)[0].undoes) == 9
