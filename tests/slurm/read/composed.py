"""Text in the shape of scontrol's output. It is COMPOSED, not captured: Slurm 26.11 has not been run.

The fields that 26.11 adds follow its source and its tests; the rest follows real output of 26.05.
"""

ASSOCIATION = {
    "Priority": "0",
    "ID": "4",
    "SharesRaw/Norm/Level/Factor": "1/0.75/40/0.00",
    "UsageRaw/Norm/Efctv": "0.00/0.00/0.00",
    "ParentAccount": "root(1)",
    "Lineage": "/phys/",
    "DefAssoc": "No",
    "GrpJobs": "N(0)",
    "GrpJobsAccrue": "N(0)",
    "GrpSubmitJobs": "N(0)",
    "GrpWall": "N(0.00)",
    "GrpTRES": "cpu=N(0),mem=N(0)",
    "GrpTRESMins": "cpu=N(0),mem=N(0)",
    "GrpTRESRunMins": "cpu=N(0),mem=N(0)",
    **dict.fromkeys(["MaxJobs", "MaxJobsAccrue", "MaxSubmitJobs", "MaxWallPJ", "MaxTRESPJ", "MaxTRESPN"], ""),
    **dict.fromkeys(["MaxTRESMinsPJ", "MinPrioThresh"], ""),
    "Comment": "(null)",
}


def association(account, user="", extra="", after="MinPrioThresh", **fields):
    """One record. `extra` is put after the field `after`."""
    words = [f"ClusterName=alpha Account={account} UserName={user and f'{user}(1001)'} Partition="]
    for key, value in {**ASSOCIATION, **fields}.items():
        words += [f"{key}={value}", *([extra] if extra and key == after else [])]
    return " ".join(words)


def qos(name, quota="cpu=N(0)", extra=""):
    return (
        f"QOS={name}(1) UsageRaw=720000.000000 GrpJobs=N(2) GrpWall=N(1500.00) GrpTRESMins={quota} {extra} "
        "MinPrioThresh=  MinTRESPJ= PreemptMode=OFF Priority=NONE Account Limits= phys={MaxJobsPA=N(2) "
        "MaxTRESPA=cpu=N(16)} User Limits= ana(1001)={MaxJobsPU=4(2) MaxTRESPU=cpu=N(16)}"
    )


def assoc_mgr(*associations, qos=()):
    return "\n".join(
        ["Current Association Manager state", "Association Records", *associations, "QOS Records", *qos, ""]
    )


def node(name, state="IDLE", drained="", limits="", gres="gpu:a100:4(S:0,1)", reason="", tres=None):
    tres = tres or "cpu=8,mem=16G,billing=8,gres/gpu=4,gres/gpu:a100=4"
    lines = [
        f"NodeName={name} Arch=x86_64 CoresPerSocket=4 ",
        f"   Gres={gres}",
        *([f"   DrainedTRES={drained}"] if drained else []),
        *([f"   MaxDrainedTres={limits}"] if limits else []),
        "   OS=Linux 6.12 #1 SMP ",
        f"   State={state} ThreadsPerCore=1 FieldOfTomorrow=x",
        f"   CfgTRES={tres}",
        *([f"   Reason={reason}"] if reason else []),
    ]
    return "\n".join(lines) + "\n\n"
