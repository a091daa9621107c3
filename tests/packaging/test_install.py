import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", source / "dist", source)
    [built] = (source / "dist").iterdir()
    assert "sacctsync/py.typed" in zipfile.ZipFile(built).namelist()
    return built


def git_url(source):
    git = "git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"
    for words in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        run(*git, *words)
    return f"git+file://{source}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_does_the_main_job(site, lab, tmp_path, package):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = sys.executable, "-m", "pip", "--python", venv / "bin/python"
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "requirements-dev.txt", package(source))
    shutil.rmtree(source)

    site.accounts("lab: {groups: [hpc]}")
    site.groups(hpc="alice")
    run(venv / "bin/sacctsync", "apply", "--yes", cwd=site.folder, env=site.env)
    assert (lab.accounts(), lab.members("lab")) == ({"free": "root", "lab": "free"}, ["alice"])
    assert "No changes" in run(venv / "bin/sacctsync", "plan", "--exit-code", cwd=site.folder, env=site.env)
