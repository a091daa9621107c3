import json
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).parents[2]
EXAMPLES = {"accounts": "accounts", "qos": "qos", "users": "users", "licenses": "licenses", "settings": "sacctsync"}


def validator(file):
    return jsonschema.Draft202012Validator(json.loads((ROOT / f"config/schema/{file}.json").read_text()))


@pytest.mark.parametrize("file", EXAMPLES)
def test_the_shipped_schema_is_current_and_accepts_the_example(offline, file):
    assert json.loads(offline("schema", file).stdout) == validator(file).schema, "run make schema"
    jsonschema.Draft202012Validator.check_schema(validator(file).schema)
    validator(file).validate(yaml.safe_load((ROOT / f"config/example/{EXAMPLES[file]}.yaml").read_text()))


@pytest.mark.parametrize(
    ("file", "text", "valid"),
    [
        (
            "accounts",
            "x-a: 1\nlab: {x-b: [], fairshare: 2, users: [a, {b: {partitions: [p]}}], beta: {maxwall: ''}}",
            True,
        ),
        ("accounts", "lab: {maxwal: 5}", False),
        ("accounts", "lab: {beta: {sahre: 5}}", False),
        ("accounts", "lab: {users: {bob: {maxjbos: 5}}}", False),
        ("accounts", "lab: {share: 1.5}", False),
        ("accounts", "'p{id}': {for_each: {row: a.csv}, template: [a, b], share: '{s}', users_file: '{id}'}", True),
        ("accounts", "'p{id}': {for_each: {group: 'g{id}'}, allocation: {cpu: '{h}', every: '{id}'}}", True),
        ("accounts", "p1: {generated: true, allocation: {every: week}}", False),
        ("accounts", "'p{id}': {for_each: {groups: 'g{id}'}}", False),
        ("settings", "{accounts: [a.yaml, more], templates: t.yaml, guards: {generated_grace: 3d}}", True),
        ("qos", "hi: {flag: x}", False),
        ("users", "bob: {default: a}", False),
        ("settings", "guards: {grase: 1d}", False),
    ],
)
def test_the_schema_checks_keys(file, text, valid):
    assert validator(file).is_valid(yaml.safe_load(text)) == valid
