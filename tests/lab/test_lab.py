import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest


def test_a_lab_whose_controller_dies_fails_with_the_log(lab_with, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        lab_with(conf="PartitionName=broken Nodes=n1 QOS=missing")
    said = capfd.readouterr().err
    assert "slurmctld has died" in said
    assert "invalid qos" in said.lower()


def test_slurmdbd_outlives_several_writers(lab):
    setting = lab.run("mariadb", "-Ne", "SHOW VARIABLES LIKE 'innodb_snapshot_isolation'").stdout
    assert "ON" not in setting.split()

    def write(name):
        adding = (f"add account {name}{n} cluster=alpha\nmodify account {name}{n} set maxjobs=3\n" for n in range(5))
        lab.run("sacctmgr", "-i", stdin="".join(adding))

    with ThreadPoolExecutor() as writers:
        list(writers.map(write, "abcd"))
    assert lab.show("assoc format=maxjobs").count("3") == 20
