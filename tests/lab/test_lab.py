import subprocess

import pytest


def test_a_lab_whose_controller_dies_fails_with_the_log(lab_with, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        lab_with(conf="PartitionName=broken Nodes=n1 QOS=missing")
    said = capfd.readouterr().err
    assert "slurmctld has died" in said
    assert "invalid qos" in said.lower()
