"""The reader of assoc_mgr, on composed text. test_real_controller.py has the real thing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.errors import SlurmError
from sacctsync.model.state import Key
from sacctsync.slurm.read.scontrol.assoc_mgr import parse_assoc_mgr
from tests.slurm.read import composed

PHYS = Key("alpha", "phys")
TRES = st.sampled_from(["cpu", "mem", "node", "billing", "gres/gpu", "gres/gpu:a100", "bb/lua"])
AMOUNTS = st.integers(0, 2**31 - 2)
FIELD_SHAPED = st.lists(
    st.sampled_from(["MaxJobs=3", "GrpJobs=1(1)", "TresDecayHalfLife=cpu=5", "Comment=", "\n", " ", "Priority=9"])
    | st.text(max_size=8)
).map(" ".join)


def read(*associations, qos=()):
    return parse_assoc_mgr(composed.assoc_mgr(*associations, qos=qos), "alpha")


@given(st.dictionaries(TRES, st.tuples(st.none() | AMOUNTS, AMOUNTS)))
def test_every_quota_and_its_usage_is_read(entries):
    text = ",".join(f"{tres}={'N' if limit is None else limit}({used})" for tres, (limit, used) in entries.items())
    record = read(composed.association("phys", GrpTRESMins=text)).associations[PHYS]
    limits = record.limits.get("grptresmins", {})
    assert list(limits.items()) == sorted((tres, n) for tres, (n, _) in entries.items() if n is not None)
    assert record.usage.get("grptresmins", {}) == {tres: used for tres, (_, used) in entries.items() if used}


@given(st.dictionaries(TRES, AMOUNTS), st.sampled_from(list(composed.ASSOCIATION)))
def test_half_lives_are_found_wherever_they_stand(lives, after):
    extra = "TresDecayHalfLife=" + ",".join(f"{tres}={seconds}" for tres, seconds in lives.items())
    found = read(composed.association("phys", extra=extra, after=after), qos=[composed.qos("hi", extra=extra)])
    expected = {"tresdecayhalflife": lives} if lives else {}
    assert (found.associations[PHYS].limits, found.qos["hi"].limits, found.unreadable) == (expected, expected, ())


@given(FIELD_SHAPED)
def test_a_comment_changes_nothing(comment):
    root, last = composed.association("root"), composed.association("zoo", MaxJobs="2(0)")
    assert read(root, composed.association("phys", Comment=comment), last) == read(
        root, composed.association("phys"), last
    )


@given(st.sampled_from([key for key in composed.ASSOCIATION if key != "Comment"]))
def test_an_unknown_field_is_skipped(after):
    assert read(composed.association("phys", extra="Novelty=a=1(2),b", after=after)) == read(
        composed.association("phys")
    )


@given(st.sampled_from(list(composed.ASSOCIATION)), st.text(st.sampled_from("N0.9(),=/-x é²"), max_size=12))
def test_no_value_is_a_crash(key, value):
    assert PHYS in read(composed.association("phys", **{key: value})).associations


def test_an_unreadable_field_is_unknown_and_the_others_are_read():
    found = read(composed.association("phys", GrpTRESMins="cpu=lots(3)", MaxJobs="5(0)"))
    assert found.associations[PHYS].limits == {"maxjobs": 5}
    assert found.associations[PHYS].unknown == ("grptresmins",)
    assert found.unreadable == ("cannot read 'GrpTRESMins=cpu=lots(3)' in scontrol show assoc_mgr",)


def test_an_unreadable_record_is_noted():
    found = read("ClusterName=alpha Account=cut", composed.association("phys"), qos=["QOS=cut"])
    assert list(found.associations) == [PHYS]
    assert len(found.unreadable) == 2


def test_zero_is_a_limit_except_as_a_priority():
    record = read(composed.association("phys", GrpSubmitJobs="0(0)", MaxTRESPJ="node=0,cpu=0")).associations[PHYS]
    assert record.limits == {"grpsubmitjobs": 0, "maxnodes": 0, "maxtres": {"cpu": 0}}


def test_equal_limits_are_one_object_even_where_usage_differs():
    found = read(*(composed.association("phys", f"u{n}", MaxJobs=f"5({n})") for n in range(3)))
    assert len({id(record.limits) for record in found.associations.values()}) == 1


def test_the_limits_of_a_qos_s_users_are_not_its_own():
    record = read(qos=[composed.qos("Hi", "cpu=10(12)")]).qos["hi"]
    assert record.limits == {"grptresmins": {"cpu": 10}}
    assert record.usage == {"grpjobs": 2, "grpwall": 1500, "grptresmins": {"cpu": 12}}


def test_silence_is_not_an_empty_controller():
    with pytest.raises(SlurmError, match="no list of associations"):
        parse_assoc_mgr("", "alpha")
