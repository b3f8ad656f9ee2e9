from isinglass.cli import main

main()
