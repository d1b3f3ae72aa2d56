from opbench.cli import main

raise SystemExit(main())
