"""What sacctsync keeps in files: snapshots, the history and the state folder."""
