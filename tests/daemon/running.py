"""The real daemon as a child process, with this test in systemd's place; a chat server; a git repository."""

import json
import os
import signal
import socket
import subprocess
import threading
import urllib.request
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client.parser import text_string_to_metric_families

from tests.lab.site import COMMAND
from tests.lab.slurm import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def samples(text):
    """Such as {"state{held}": 1}: each name without its prefix, then the label values in the labels' order."""
    found = {}
    for family in text_string_to_metric_families(text):
        for name, labels, value, *_ in family.samples:
            assert name.startswith("sacctsync_")
            values = ",".join(value for _, value in sorted(labels.items()))
            found[name.removeprefix("sacctsync_") + (f"{{{values}}}" if labels else "")] = value
    return found


class Daemon:
    def __init__(self, site, *words):
        self.port = free_port()
        site.settings(metrics={"listen": f"127.0.0.1:{self.port}"}, state_dir="state")
        self.notified = []
        name = f"sacctsync-test-{uuid.uuid4()}"
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(f"\0{name}")
        self._listening = threading.Thread(target=self._listen, daemon=True)
        self._listening.start()
        self._log = site.folder / f"{name}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "daemon", "-c", "sacctsync.yaml", *words],
                cwd=site.folder,
                env={**site.env, "NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "400000", "no_proxy": "*"},
                stdin=subprocess.DEVNULL,
                stderr=log,
            )

    def _listen(self):
        while data := self._socket.recv(4096):
            self.notified += data.decode().splitlines()

    def log(self):
        """Every line has to be JSON."""
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def logged(self, event):
        return [line for line in self.log() if line["event"].startswith(event)]

    def run(self, number):
        """Wait for the end of this run, counting from 1, and return its log line."""
        wait_until(lambda: len(self.logged("run ended")) >= number or self.process.poll(), f"run {number} has ended")
        return self.logged("run ended")[number - 1]

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def run_now(self):
        number = len(self.logged("run ended")) + 1
        self.reload()
        return self.run(number)

    def status(self, words):
        def newest():
            return [line for line in self.notified if line.startswith("STATUS=")][-1]

        return wait_until(lambda: words in newest(), f"the status has {words!r}")

    def feedings(self):
        return self.notified.count("WATCHDOG=1")

    def wait_for_feedings(self, count):
        goal = self.feedings() + count
        wait_until(lambda: self.feedings() >= goal, "the watchdog is fed")

    def metrics_text(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}/metrics", timeout=30) as answer:
            return answer.read().decode()

    def metrics(self):
        return samples(self.metrics_text())

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def close(self):
        self.process.kill()
        self.process.wait()
        self._socket.sendto(b"", self._socket.getsockname())
        self._listening.join()
        self._socket.close()


class Chat:
    """Takes webhook messages, and answers with `status`; with None, it never answers."""

    SECRET = "T0-B0-topsecret"

    def __init__(self):
        self.messages, self.logins, self.status, self._closing = [], [], 200, threading.Event()
        chat = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if chat.status == 200:
                    chat.messages.append(body["text"])
                self.do_GET()

            def do_GET(self):
                chat.logins.append(self.headers["Authorization"])
                if chat.status is None:
                    chat._closing.wait()
                    return
                self.send_response(chat.status)
                self.send_header("Location", self.path)
                self.end_headers()

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}/hooks/{self.SECRET}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def headlines(self):
        return [message.partition("\n")[0] for message in self.messages]

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(["git", "-C", folder, *identity, *words], text=True, env=env).strip()


class Repository:
    def __init__(self, folder):
        self.bare, self.work = folder / "origin.git", folder / "work"
        for path, kind in ((self.bare, "--bare"), (self.work, "--quiet")):
            git(folder, "init", "--initial-branch=main", kind, path)

    def push(self, files):
        for name, text in files.items():
            (self.work / name).parent.mkdir(exist_ok=True)
            (self.work / name).write_text(text)
        git(self.work, "add", "--all")
        git(self.work, "commit", "--allow-empty", "--message=Edit")
        git(self.work, "push", "--quiet", "--force", "--tags", self.bare, "main")
        return git(self.work, "rev-parse", "HEAD")


class Gate:
    """Makes sacctmgr wait before each write, or each call, until the gate is opened."""

    def __init__(self, site, when='[ "$1" = -i ]'):
        self._site = site
        site.wrap(
            "sacctmgr",
            f"""
            if {when}; then
                touch {site.folder}/waiting
                for _ in $(seq 1200); do [ -e {site.folder}/open ] && break; sleep 0.1; done
            fi
            exec $REAL "$@"
            """,
        )

    def wait(self):
        wait_until((self._site.folder / "waiting").exists, "sacctmgr waits at the gate")

    def open(self):
        (self._site.folder / "open").touch()
