import pytest

from tests.lab.head_node import AUTH_SLURM, HeadNode, HeadNodeSite, why_no_head_node
from tests.lab.ldap import Slapd, why_no_slapd
from tests.lab.sssd_site import PEOPLE


@pytest.fixture
def lab(lab_with):
    return lab_with(**AUTH_SLURM)


@pytest.fixture
def head(lab):
    if reason := why_no_head_node():
        pytest.skip(reason)
    head = HeadNode(lab)
    try:
        head.up()
        yield head
    finally:
        head.down()


@pytest.fixture
def site(head):
    return HeadNodeSite(head)


@pytest.fixture
def directory(tmp_path, lab, head):
    """An empty OpenLDAP on the usual port, from which the head node's sssd takes its users and groups."""
    if reason := why_no_slapd():
        pytest.skip(reason)
    for name in ("dave", "erin"):  # the controller has no sssd
        lab.run("useradd", "--uid", PEOPLE[name], name)
    slapd = Slapd(tmp_path / "slapd", [], also_listen="ldap://127.0.0.1", lab=lab)
    try:
        head.join(slapd)
        yield slapd
    finally:
        slapd.stop()
