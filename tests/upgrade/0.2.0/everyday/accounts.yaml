free:
  maxnodes: 1
  maxwall: '6:00:00'
physics:
  beta:
    share: 10
  description: Department of Physics
  groups:
  - physics
  grptresmins:
    cpu: 6000000
    gres/gpu: 90000
  members:
    comment: ask the head
    grpsubmitjobs: 7
  share: 120
quantum:
  coordinators:
  - alice
  grptres: cpu=8,mem=2G
  parent: root
  qos:
  - +urgent
  users:
    alice:
      maxjobs: 5
    bob: null
students:
  groups:
  - students
  members:
    partitions:
    - debug
