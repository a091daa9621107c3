# yaml-language-server: $schema=../schema/accounts.json

free:                          # where accounts with a share of 1 go
  maxwall: 6:00:00
  maxnodes: 1

physics:
  description: Department of Physics
  share: 120
  maxnodes: 4
  grptresmins: {cpu: 6000000, gres/gpu: 90000}
  groups: [hpc-physics]
  beta:                        # on the cluster "beta" only
    share: 10

quantum:
  parent: physics
  qos: [+urgent]
  coordinators: [alice]
  delegated: true              # alice may add members and sub-accounts with sacctmgr
  users:
    alice: {maxjobs: 5}
    bob:

genomics:
  share: 40
  groups: [hpc-genomics]
  contact: [genomics-pi@example.org]
  allocation:                  # hours that do not decay, and start again each quarter
    cpu: 20000h
    gres/gpu: 500h
    every: quarter
    grants:                    # paid hours, which are used last and never expire
      - {cpu: 2000h, from: "2026-11-01", reason: order 77}

students:                      # no share, so under "free"
  groups: [hpc-students]
  members:
    maxjobs: 2
    allocation:                # for each student, who can then run only one job at a time
      cpu: 40h
      every: month
      used_up: {set: {maxjobs: 1}}
