from framerate.cli.main import main

main()
