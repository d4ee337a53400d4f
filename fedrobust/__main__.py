from fedrobust.cli.main import main

main()
