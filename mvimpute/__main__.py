from mvimpute.cli import main

main()
