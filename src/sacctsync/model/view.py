"""The part of one cluster that explains a job or a user."""

from dataclasses import dataclass
from typing import Literal

from sacctsync.model.controller import Controller, Job
from sacctsync.model.live import Live

# Other people's jobs; the controller's accounts and other users; the same in the database.
Hidden = Literal["jobs", "usage", "records"]


@dataclass(frozen=True)
class View:
    cluster: str
    live: Live  # it may lack whatever does not bear on the question
    jobs: tuple[Job, ...]  # those that were asked about
    hidden: frozenset[Hidden] = frozenset()  # what PrivateData keeps from the person who asks

    @property
    def controller(self) -> Controller | None:
        return self.live.controllers.get(self.cluster)
