"""Runs the jobs of the CI examples as written, without the install. Only the forge around them is a stand-in."""

import json
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import yaml

EXAMPLES = Path(__file__).parents[2] / "src/sacctsync/shipped/ci"


def git(folder, *words):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    done = subprocess.run(["git", *identity, *words], cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.strip()


class Forge:
    def __init__(self, site, repository):
        self.site, self.repository = site, repository
        self.merged = {}  # a commit on main to the head of its request
        self.comments, self.jobs = [], 0
        self.tools = site.folder / "tools"
        self.tool("sacctsync", f'PYTHONPATH={EXAMPLES.parents[2]} exec {sys.executable} -m sacctsync "$@"')

    def tool(self, name, script):
        self.site.write(f"tools/{name}", f"#!/bin/bash\n{script}\n").chmod(0o755)

    def checkout(self, commit, on_slurm):
        """Each job has folders of its own, and Slurm's commands only if its runner has."""
        self.jobs += 1
        folder = self.site.folder / f"job{self.jobs}"
        git(self.site.folder, "clone", "-q", self.repository, folder / "files")
        git(folder / "files", "checkout", "-q", commit)
        path = [self.tools, *([self.site.lab.bin] if on_slurm else []), "/usr/bin", "/bin"]
        lock = {"SACCTSYNC_LOCK_DIR": self.site.env["SACCTSYNC_LOCK_DIR"]}
        return folder, {"PATH": ":".join(map(str, path)), "HOME": str(folder), **lock}

    def on_this_runner(self, variables):
        """The one folder that outlasts a job is the test's own."""
        (state := self.site.folder / "state").mkdir(exist_ok=True)
        return {key: value.replace("/var/lib/sacctsync", str(state)) for key, value in variables.items()}

    def shell(self, script, folder, env, *flags):
        command = ["bash", *flags, "-c", script]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=folder / "files", env=env, text=True, timeout=300, check=False, **options)

    def close(self):
        pass


class GitHub(Forge):
    def __init__(self, site, repository):
        super().__init__(site, repository)
        self.store, self.runs = site.folder / "github", []
        self.store.mkdir()
        self.tool("gh", f'exec {sys.executable} {Path(__file__).with_name("gh.py")} {self.store} "$@"')

    def run(self, name, commit):
        workflow = f"sacctsync-{name}.yml"
        job = yaml.safe_load((EXAMPLES / "github" / workflow).read_text())["jobs"][name]
        folder, env = self.checkout(commit, "slurm" in job["runs-on"])
        context = {"github.token": "token", "github.event.number": "1", "runner.temp": str(folder)}

        def expanded(text):
            return re.sub(r"\$\{\{ (.+?) \}\}", lambda match: context[match[1]], text)

        env |= {key: expanded(value) for key, value in self.on_this_runner(job.get("env", {})).items()}
        env |= {"RUNNER_TEMP": str(folder), "GITHUB_SHA": commit, "GITHUB_REPOSITORY": "site/accounts"}
        env |= {"GITHUB_WORKSPACE": str(folder / "files"), "GITHUB_STEP_SUMMARY": str(folder / "summary")}
        (self.store / "forge.json").write_text(json.dumps({"runs": self.runs, "merged": self.merged}))
        log, code = "", 0
        for step in job["steps"]:
            if step.get("uses", "").startswith("actions/upload-artifact@"):
                (artifact := self.store / str(self.jobs) / step["with"]["name"]).mkdir(parents=True)
                shutil.copy(expanded(step["with"]["path"]), artifact)
            elif "run" in step and step["name"] != "Install sacctsync":
                done = self.shell(step["run"], folder, env, "-e")
                log, code = log + done.stdout, done.returncode
                if code:
                    break
        run = {"databaseId": self.jobs, "workflow": workflow, "commit": commit}
        self.runs.insert(
            0, run | {"branch": "change" if name == "review" else "main", "status": "failure" if code else "success"}
        )
        if (comment := self.store / "comment").exists():
            self.comments.append(comment.read_text())
            comment.unlink()
        return code, log + ((folder / "summary").read_text() if (folder / "summary").exists() else "")


class GitLab(Forge):
    def __init__(self, site, repository):
        super().__init__(site, repository)
        self.server = HTTPServer(("127.0.0.1", 0), _GitLabApi)
        self.server.forge, self.packages = self, {}
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def run(self, name, commit):
        pipeline = yaml.safe_load((EXAMPLES / "gitlab/gitlab-ci.yml").read_text())
        job = pipeline[name]
        folder, env = self.checkout(commit, "slurm" in pipeline[job["extends"]].get("tags", ()))
        env |= {"CI_API_V4_URL": f"http://127.0.0.1:{self.server.server_port}/api/v4", "CI_PROJECT_ID": "1"}
        env |= {"CI_PROJECT_DIR": str(folder / "files"), "CI_COMMIT_SHA": commit, "CI_MERGE_REQUEST_IID": "1"}
        env |= {"CI_JOB_TOKEN": "job", "REVIEW_TOKEN": "review"}
        env |= self.on_this_runner(pipeline[job["extends"]].get("variables", {}))
        variables = [f'export {key}="{value}"' for key, value in pipeline["variables"].items()]
        script = "\n".join([*variables, 'mkdir "$WORK"', *job["script"]])  # the install would make that folder
        done = self.shell(script, folder, env, "-e", "-o", "pipefail")
        return done.returncode, done.stdout

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class _GitLabApi(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        forge, path = self.server.forge, self.path.removeprefix("/api/v4/projects/1/")
        body, reply = self.rfile.read(int(self.headers.get("Content-Length", 0))), None
        if path.startswith("packages/generic/") and self.headers["JOB-TOKEN"] == "job":
            if self.command == "PUT":
                forge.packages[path] = body
            reply = forge.packages.get(path)
        elif self.headers["PRIVATE-TOKEN"] == "review":
            if (self.command, path) == ("POST", "merge_requests/1/notes"):
                forge.comments += parse_qs(body.decode())["body"]
                reply = b"{}"
            elif commit := re.fullmatch(r"repository/commits/(\w+)/merge_requests", path):
                head = forge.merged.get(commit[1])
                reply = json.dumps([{"sha": head, "state": "merged"}] if head else []).encode()
        self.send_response(404 if reply is None else 200)
        self.send_header("Content-Length", str(len(reply or b"")))
        self.end_headers()
        self.wfile.write(reply or b"")

    do_GET = do_PUT = do_POST = answer  # noqa: N815
