from sacctsync.cli.main import main

main()
