"""On PYTHONPATH, sets a daemon's wall clock two hours back once its folder has a file named "stepped"."""

import time
from datetime import datetime
from pathlib import Path

from apscheduler.schedulers import base
from apscheduler.triggers import interval

true_time = time.time
time.time = lambda: true_time() - 7200 * Path("stepped").exists()


class Stepped(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.fromtimestamp(time.time(), tz)


base.datetime = interval.datetime = Stepped
