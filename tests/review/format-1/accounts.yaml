biology:
  groups:
  - bio
  share: 20
hotel:
  description: Guests
  grptres:
    cpu: 8
  share: 5
new:
  maxjobs: 4
  qos:
  - +fast
  share: 7
  users:
  - olga
physics:
  coordinators:
  - nina
  groups:
  - phys
  members:
    maxjobs: 3
  share: 10
