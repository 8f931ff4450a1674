from checkrein.collector.cli import main

main()
