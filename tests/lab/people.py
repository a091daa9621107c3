import json
import time
from datetime import UTC, datetime


class People:
    """Edits by hand under a user's own name, and what sacctsync says of them."""

    def __init__(self, site, lab):
        self._site, self._lab = site, lab
        self.start = self.next_second()  # the lab's log still has the rows of earlier tests

    def next_second(self):
        """The log counts in whole seconds."""
        time.sleep(1.02 - time.time() % 1)
        return datetime.now(UTC).replace(microsecond=0).isoformat()

    def edit(self, who, *commands):
        for command in commands:
            self._lab.run("su", who, "-c", f"sacctmgr -i {command}")

    def history(self, *words):
        return self._site.run("history", "--slurm", "--since", self.start, "-n", "0", *words).stdout

    def logged(self, *words):
        """Each hand edit as (who, action, names, new values), oldest first."""
        return [
            (edit["who"], change["action"], names(change), {name: to["to"] for name, to in change["fields"].items()})
            for edit in reversed(json.loads(self.history("--format", "json", *words))["hand_edits"])
            for change in edit["changes"]
        ]

    def blamed(self, changes):
        """By the names of each change that undoes something: who did what."""
        return {
            names(change): [" ".join([edit["who"], edit["deed"], *edit["fields"]]) for edit in change["undoes"]]
            for change in changes
            if "undoes" in change
        }


def names(change):
    return " ".join(filter(None, (change[key] for key in ("cluster", "account", "user", "partition", "qos"))))
