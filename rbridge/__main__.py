from rbridge.cli import main

raise SystemExit(main())
