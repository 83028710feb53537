from kerassurv.cli import main

raise SystemExit(main())
