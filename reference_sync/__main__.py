from reference_sync.cli import main

main()
