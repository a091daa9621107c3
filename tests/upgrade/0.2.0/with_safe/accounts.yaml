physics:
  grptres:
    cpu: 256
    mem: 100G
  share: 10
  temporary:
  - grptres:
      cpu: 1024
    maxjobs: 50
    until: '2099-12-31'
  users:
  - alice
  - bob
proj-{id}:
  allocation:
    cpu: 100h
    from: '2024-01-01'
  for_each:
    group: hpc-{id}
  maxjobs: 4
  share: 3
retired:
  closed: grant ended
  share: 2
  users:
  - alice
spent:
  allocation:
    cpu: 10h
    from: '2024-01-01'
  contact: &id001
  - pi@example.org
  share: 5
  users:
  - alice
steered:
  allocation:
    cpu: 1000h
    from: '2024-01-01'
    gres/gpu: 10h
  contact: *id001
  share: 5
  users:
  - alice
