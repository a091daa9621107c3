"""Puts the records of past jobs into a lab's database, since no test can wait for days to pass."""

from itertools import count

RUNNING, SUSPENDED, COMPLETED = 1, 2, 3
_COLUMNS = (
    "job_db_inx,id_job,id_assoc,account,id_qos,state,time_submit,time_eligible,time_start,time_end,time_suspended,"
    "tres_alloc,`partition`,wckey,job_name,nodelist,nodes_alloc"
)


class JobRows:
    def __init__(self, lab, cluster="alpha", first_id=1_000_000):
        self.lab, self.cluster, self._ids = lab, cluster, count(first_id)

    def sql(self, statements):
        script = f"set sql_mode=''; {statements};"
        return self.lab.run("mariadb", "-N", "slurm_acct_db", stdin=script, seconds=1800).stdout

    def add(self, *jobs):
        """Each is the result of `job`. Returns their ids."""
        ids = [next(self._ids) for _ in jobs]
        self.sql(";".join(self._insert(number, **fields) for number, fields in zip(ids, jobs, strict=True)))
        return ids

    def _insert(self, number, user, account, start, end, tres, qos, pauses, partition, wckey):
        """slurmdbd holds the sum of the pauses, or during one the time at which it began, less that sum."""
        start, end = int(start.timestamp()), int(end.timestamp()) if end else 0
        pauses = [(int(began.timestamp()), int(ended.timestamp()) if ended else 0) for began, ended in pauses]
        paused = sum(ended - began for began, ended in pauses)
        state = COMPLETED if end else SUSPENDED if paused < 0 else RUNNING
        association = f"(select id_assoc from {self.cluster}_assoc_table where user='{user}' and acct='{account}')"
        amounts = ",',',".join(
            f"(select id from tres_table where concat_ws('/',type,nullif(name,''))='{name}'),'={amount}'"
            for name, amount in tres.items()
        )
        record = (
            f"insert into {self.cluster}_job_table ({_COLUMNS}) values ({number},{number},{association},'{account}',"
            f"(select id from qos_table where name='{qos}'),{state},{start},{start},{start},{end},{abs(paused)},"
            f"concat({amounts}),'{partition}',x'{wckey.encode().hex()}','job','n1',1)"
        )
        suspensions = [
            f"insert into {self.cluster}_suspend_table (job_db_inx,id_assoc,time_start,time_end) "
            f"values ({number},{association},{began},{ended})"
            for began, ended in pauses
        ]
        return ";".join([record, *suspensions])

    def change(self, job, **columns):
        values = ",".join(f"{name}={int(value)}" for name, value in columns.items())
        self.sql(f"update {self.cluster}_job_table set {values} where id_job={job}")

    def date_last_change(self, time):
        """Moves the newest row of the transaction log to this time."""
        self.sql(f"update txn_table set timestamp={int(time.timestamp())} order by id desc limit 1")

    def delete(self, condition="true"):
        self.sql(f"delete from {self.cluster}_job_table where {condition}")

    def clear(self):
        self.sql(f"delete from {self.cluster}_job_table; delete from {self.cluster}_suspend_table")


def job(
    start, end, user="alice", account="physics", qos="normal", pauses=(), cpu=1, partition="main", wckey="", **tres
):
    """Without an end, it is still running. A / in the name of a TRES is written as _."""
    amounts = {"cpu": cpu} | {name.replace("_", "/"): amount for name, amount in tres.items()}
    names = {"user": user, "account": account, "qos": qos, "partition": partition, "wckey": wckey}
    return names | {"start": start, "end": end, "tres": amounts, "pauses": pauses}
