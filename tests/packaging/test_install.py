import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "src/sacctsync/shipped"
GUIDE = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_guide(words, top, source="", **options):
    """Runs the guide's block that has these words, with `top` in place of the root folder."""
    [block] = [block for block in GUIDE if words in block]
    script = re.sub(r"(?<!\S)(?=/(opt|usr|etc)/)", str(top), block).replace("SOURCE", source)
    run("bash", "-ec", script, cwd=top, **options)


def copy_checkout(source):
    for name in ("src", "systemd"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)


def wheel_in_a_folder(source, top):
    # This builds the sdist, and the wheel from that.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", source / "dist", source)
    [built] = source.glob("dist/*.whl")
    assert "sacctsync/py.typed" in zipfile.ZipFile(built).namelist()
    built.rename(top / built.name)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    pinned = os.environ | {"PATH": path, "PIP_CONSTRAINT": str(ROOT / "requirements-dev.txt")}
    from_guide("pip wheel", top, source=built.name, env=pinned)
    # Without pip's settings and its cache, the folder is all that there is to install from.
    alone = {"PATH": os.environ["PATH"], "PIP_CONFIG_FILE": os.devnull, "PIP_NO_CACHE_DIR": "1"}
    from_guide("--no-index", top, env=alone)


def git_url(source, top):
    git = "git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"
    for words in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        run(*git, *words)
    pip = top / "opt/sacctsync/bin/pip"
    run(pip, "install", "--no-compile", "--constraint", ROOT / "requirements-dev.txt", f"git+file://{source}")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("install", [wheel_in_a_folder, git_url])
def test_an_installed_copy_does_the_main_job_and_has_what_the_guide_needs(site, lab, tmp_path, install, monkeypatch):
    source, top = tmp_path / "source", tmp_path / "top"
    venv = top / "opt/sacctsync"
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it could lead back to the checkout
    site.env.pop("PYTHONPATH", None)
    copy_checkout(source)
    run(sys.executable, "-m", "venv", venv)
    install(source, top)
    shutil.rmtree(source)

    from_guide("sacctsync extras", top, env={"PATH": f"{venv}/bin:{os.environ['PATH']}"})
    assert contents(SHIPPED).items() < contents(top / "extras").items()
    assert contents(ROOT / "systemd") == contents(top / "extras/systemd")
    units = ["sacctsync-once.service", "sacctsync-once.timer", "sacctsync.service"]
    assert sorted(contents(top / "etc")) == [*(f"systemd/system/{unit}" for unit in units), "sysusers.d/sacctsync.conf"]
    assert (top / "usr/local/share/man/man1/sacctsync-apply.1").exists()

    site.accounts("lab: {groups: [hpc]}")
    site.groups(hpc="alice")
    run(venv / "bin/sacctsync", "apply", "--yes", cwd=site.folder, env=site.env)
    assert (lab.accounts(), lab.members("lab")) == ({"free": "root", "lab": "free"}, ["alice"])
    assert "No changes" in run(venv / "bin/sacctsync", "plan", "--exit-code", cwd=site.folder, env=site.env)


def test_an_editable_install_writes_the_units_as_the_checkout_has_them_now(tmp_path):
    source, target = tmp_path / "source", tmp_path / "packages"
    copy_checkout(source)
    pip = sys.executable, "-m", "pip", "install", "--no-deps"
    run(*pip, "--target", target, "--editable", source)
    (source / "systemd/sacctsync.service").write_text("edited")
    # -S and this order keep the tests' own install out, and leave its dependencies in.
    folders = [str(target), sysconfig.get_path("purelib")]
    program = f"import site; list(map(site.addsitedir, {folders})); from sacctsync.cli.main import main; main()"
    run(sys.executable, "-I", "-S", "-c", program, "extras", "--out", tmp_path / "extras")
    assert contents(tmp_path / "extras/systemd") == contents(source / "systemd")
