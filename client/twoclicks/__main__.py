from twoclicks.cli import main

main()
