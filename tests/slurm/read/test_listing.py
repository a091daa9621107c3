"""No comment passes for an association. test_shared_records.py has that on real Slurm."""

from hypothesis import example, given
from hypothesis import strategies as st

from sacctsync.slurm.read.listing import one_line_rows

NAMES = [["1", "alpha", "root"], ["2", "alpha", "lab"], ["2", "beta", "lab"]]
STARTS = [f"{number}|{cluster}|fake|||/fake/|1|" for number in "129" for cluster in ("alpha", "beta")]
ENDS = [f"|{number}|{cluster}\n" for number in "129" for cluster in ("alpha", "beta")]
COMMENT = st.lists(st.sampled_from([*STARTS, *ENDS, "\n", "|", "words"]), max_size=4).map("".join)


@given(st.tuples(COMMENT, COMMENT, COMMENT))
@example(("", "|2|alpha\n2|alpha|fake|||/fake/|1|", ""))
@example(("", "|2|alpha\n9|alpha|fake|||/fake/|1|", ""))
def test_rows_are_read_truly_and_not_at_all_if_a_comment_has_several_lines(comments):
    rows = [[*names, "", "", "/", f"1|{comment}"] for names, comment in zip(NAMES, comments, strict=True)]
    text = "".join("|".join([*row, *row[:2]]) + "\n" for row in rows)
    assert one_line_rows(text) == (None if "\n" in "".join(comments) else rows)
