"""Text that validate accepts is text that Slurm stores."""

import string
import subprocess

import pytest

MARKS = [mark for mark in string.punctuation if mark not in "\\'\""]
WITH_EQUALS = ["=", "==", "=a", "= a", "+=a", "a=b"]


def declare(site, texts):
    site.qos({f"q{n}": {"description": text} for n, text in enumerate(texts)})
    site.accounts({f"a{n}": {"share": 2, "description": text, "organization": text} for n, text in enumerate(texts)})


def assert_stored(lab, texts):
    assert {f"q{n}|{text}" for n, text in enumerate(texts)} <= set(lab.show("qos format=name,description"))
    accounts = set(lab.show("account format=account,description,organization"))
    assert {f"a{n}|{text}|{text}" for n, text in enumerate(texts)} <= accounts


@pytest.mark.all_versions
def test_text_may_start_with_any_mark(site, lab):
    declare(site, MARKS + WITH_EQUALS)
    site.apply()
    assert_stored(lab, MARKS + WITH_EQUALS)


@pytest.mark.all_versions
def test_the_printed_commands_keep_a_leading_equals_sign(site, lab):
    declare(site, WITH_EQUALS)
    commands = site.run("plan", "--format", "commands").stdout
    subprocess.run(["sh", "-ec", commands], env=site.env, check=True, timeout=120, stdin=subprocess.DEVNULL)
    assert_stored(lab, WITH_EQUALS)
