# For those who lint their workflows: copy to .github/, not to .github/workflows/.
self-hosted-runner:
  labels: [slurm]
