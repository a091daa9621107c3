"""Stands in for the four calls of gh that the examples make. Its first word is the folder that holds the forge."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("store", type=Path)
parser.add_argument("words", nargs="+")
for option in ("workflow", "branch", "commit", "status", "limit", "json", "jq", "name", "dir", "body-file"):
    parser.add_argument(f"--{option}")
given = parser.parse_args()
forge = json.loads((given.store / "forge.json").read_text())


def answer(document):
    subprocess.run(["jq", "-r", given.jq], input=json.dumps(document), text=True, check=True)


match given.words:
    case ["run", "list"]:
        wanted = {(key, value) for key in ("workflow", "branch", "commit", "status") if (value := getattr(given, key))}
        answer([{given.json: run[given.json]} for run in forge["runs"] if wanted <= run.items()][: int(given.limit)])
    case ["run", "download", run]:
        shutil.copytree(given.store / run / given.name, given.dir, dirs_exist_ok=True)
    case ["pr", "comment", "1"]:
        shutil.copy(given.body_file, given.store / "comment")
    case ["api", path]:
        head = forge["merged"].get(path.removeprefix("repos/site/accounts/commits/").removesuffix("/pulls"))
        answer([{"head": {"sha": head}}] if head else [])
    case _:
        parser.error(f"no stand-in for {given.words}")
