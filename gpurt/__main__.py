from gpurt._cli.app import main

main()
