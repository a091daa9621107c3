"""Properties of the parsers of times, amounts, TRES, marks and sacctmgr's rows."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.errors import SlurmError
from sacctsync.model import kinds, units
from sacctsync.model.fields import ASSOCIATION_FIELDS, TABLE
from sacctsync.syntax import tables
from sacctsync.syntax.commands import as_input

small = st.integers(0, 999)
tres = st.dictionaries(
    st.sampled_from(["cpu", "mem", "bb/lua", "gres/gpu", "gres/gpu:a100"]),
    st.integers(0, 2**50) | small.map(lambda n: n * 1024) | small.map(lambda n: n * 1024**2),
)
nearly_values = st.text("0123456789-:.,=+ kKGcpumem/'\"\\\n²٣", max_size=14) | st.text(max_size=8)
free_text = st.text("ab|\n 1", max_size=12)


@given(small, small, small, small)
def test_every_time_form(d, h, m, s):
    forms = {
        f"{m}": m * 60,
        f"{m}:{s}": m * 60 + s,
        f"{h}:{m}:{s}": h * 3600 + m * 60 + s,
        f"{d}-{h}": d * 86400 + h * 3600,
        f"{d}-{h}:{m}": d * 86400 + h * 3600 + m * 60,
        f"{d}-{h}:{m}:{s}": d * 86400 + h * 3600 + m * 60 + s,
    }
    assert {text: units.parse_time(text) for text in forms} == forms
    assert all(units.parse_time(units.format_time(seconds)) == seconds for seconds in forms.values())
    assert units.parse_span(f"{d}d{h}h {m}m{s}s") == forms[f"{d}-{h}:{m}:{s}"]


@given(tres.filter(bool))
def test_tres_survive_being_shown(amounts):
    for kind in (kinds.Tres(), kinds.HalfLives()):
        amounts = {name: amount % 10**13 for name, amount in amounts.items()}
        assert kind.parse(kind.show(amounts)) == kind.read(kind.show(amounts)) == amounts


@given(tres, tres)
def test_a_tres_edit_leads_from_the_old_to_the_new(old, new):
    edit = dict(entry.split("=") for entry in kinds.Tres().write(old, new).split(",") if entry)
    assert {name: int(amount) for name, amount in (old | edit).items() if amount != "-1"} == new


@given(st.sampled_from(TABLE), nearly_values)
def test_any_text_is_refused_or_becomes_one_word_of_a_command(field, text):
    try:
        value = field.kind.parse(text.strip() or "0")
    except ValueError:
        return
    line = as_input((f"{field.column}={field.kind.write(None, value)}",))
    assert line.count("\n") == 1
    assert line.count('"') == (2 if " " in line or line.startswith(f"{field.column}==") else 0)
    assert value in (None, "") or field.kind.parse(field.kind.show(value)) == value


@given(st.dictionaries(st.from_regex(r"k[0-9]{1,3}", fullmatch=True), st.tuples(free_text, free_text), max_size=5))
def test_free_text_stays_in_its_own_cell(records):
    printed = "".join(f"{key}|{first}|{key}|{second}|{key}\n" for key, (first, second) in records.items())
    assert {key: tuple(cells) for key, *cells in tables.fenced_rows(printed, 2)} == records


@given(st.lists(nearly_values, min_size=0, max_size=30))
def test_a_row_is_read_or_refused_in_words(cells):
    columns = tables.Columns(ASSOCIATION_FIELDS.values())
    width = len(columns.format.split(","))
    with contextlib.suppress(SlurmError):
        assert columns.values((cells + [""] * width)[:width]).keys() <= ASSOCIATION_FIELDS.keys()
    with pytest.raises(SlurmError):
        columns.values([""] * (width + 1))
