"""What every test may count on."""

import signal

# A background job starts with Ctrl-C ignored, and a fit that waits for one would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
