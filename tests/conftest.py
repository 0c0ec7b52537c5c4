import signal

# A shell starts a background job with Ctrl-C ignored. The programs that tests interrupt would inherit that, and hang.
signal.signal(signal.SIGINT, signal.default_int_handler)
