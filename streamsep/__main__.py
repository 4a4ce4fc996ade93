from streamsep.cli.app import main

main()
