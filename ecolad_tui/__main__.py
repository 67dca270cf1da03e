from ecolad_tui.main import main

raise SystemExit(main())
