- id: sacctsync-validate
  name: sacctsync validate
  description: Check the Slurm account files, without Slurm.
  language: python
  entry: sacctsync validate
  # The files are checked as a whole, and deleting one can break another.
  pass_filenames: false
  always_run: true
