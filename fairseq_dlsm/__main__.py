"""`python -m fairseq_dlsm` is `dlsm`."""

import sys

from fairseq_dlsm.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
